"""The diffusion maths. It sees only tensors.

`z0` is clean, `z_t = alpha * z0 + sigma * eps` is noisy, and `z0_hat` is predicted. The process keeps
`alpha**2 + sigma**2 = 1`, so one number names a noise level: `log_snr = log(alpha**2 / sigma**2)`.
Latents are `[B, K, D]` and noise levels `[B]`.
"""
