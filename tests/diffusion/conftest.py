import pytest
import torch

from promptdiffusion.diffusion.process import scales


class Oracle:
    """The ideal denoiser for Gaussian data."""

    mean, variance = 1.5, 0.3

    def __call__(self, z_t, log_snr):
        alpha, sigma = scales(log_snr, z_t)
        return self.mean + alpha * self.variance * (z_t - alpha * self.mean) / (alpha**2 * self.variance + sigma**2)


@pytest.fixture
def oracle():
    return Oracle()


@pytest.fixture
def noise_source():
    def make(*shape):
        generator = torch.Generator().manual_seed(0)
        return lambda: torch.randn(shape, generator=generator, dtype=torch.float64)

    return make
