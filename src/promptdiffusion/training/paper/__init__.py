"""Training the paper's form: a codec in two stages, then a denoiser."""
