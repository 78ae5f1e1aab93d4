"""One loop, the codec's and the denoiser's objectives, and recipes."""
