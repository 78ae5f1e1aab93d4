"""The codec, the prompt encoder and the denoiser."""
