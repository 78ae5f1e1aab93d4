"""The networks: backbone, planner, denoiser and decoder."""
