import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.distributions import Normal, kl_divergence

from promptdiffusion.diffusion.bound import variational_bound
from promptdiffusion.diffusion.process import add_noise, clean_estimate, posterior, scales, training_target
from promptdiffusion.diffusion.schedules import SCHEDULES, cosine, noise_levels


@given(st.sampled_from(["noise", "clean", "v"]), st.floats(-10, 10))
def test_a_perfect_prediction_gives_back_the_clean_latent(prediction, level):
    z0, eps = torch.randn(2, 2, 3, 4, generator=torch.Generator().manual_seed(0), dtype=torch.float64)
    log_snr = torch.tensor([level, -level], dtype=torch.float64)
    target = training_target(prediction, z0, eps, log_snr)
    torch.testing.assert_close(clean_estimate(prediction, target, add_noise(z0, eps, log_snr), log_snr), z0)


@pytest.mark.parametrize("schedule", SCHEDULES.values())
def test_schedules_rise_from_noise_to_data(schedule):
    levels = noise_levels(schedule, 1000)
    assert (levels.diff() > 0).all()
    assert levels[0] < -9 < 7 < levels[-1]


def test_each_term_of_the_bound_is_the_kl_it_stands_for(oracle, noise_source):
    z0, eps = noise_source(2, 5, 3, 4)()
    levels = noise_levels(cosine, 6)
    bound = variational_bound(oracle, z0, levels, lambda: eps, lambda z_1: z_1.sum((1, 2)))
    for term, t, s in zip(bound.steps, levels[:-1], levels[1:], strict=True):
        z_t = add_noise(z0, eps, t)
        true, reverse = Normal(*posterior(z0, z_t, t, s)), Normal(*posterior(oracle(z_t, t), z_t, t, s))
        torch.testing.assert_close(term, kl_divergence(true, reverse).sum((1, 2)))
    alpha, sigma = scales(levels[0], z0)
    torch.testing.assert_close(bound.prior, kl_divergence(Normal(alpha * z0, sigma), Normal(0.0, 1.0)).sum((1, 2)))
    torch.testing.assert_close(bound.reconstruction, add_noise(z0, eps, levels[-1]).sum((1, 2)))


def test_the_oracles_bound_lies_just_above_the_entropy(oracle, noise_source):
    noise, levels = noise_source(1, 100, 200), torch.linspace(-10, 8, 1000, dtype=torch.float64)
    z0 = oracle.mean + oracle.variance**0.5 * noise()

    def reconstruction(z_1):
        deviation = (1 / oracle.variance + levels[-1].exp()) ** -0.5
        return -Normal(oracle(z_1, levels[-1]), deviation).log_prob(z0).sum((1, 2))

    nats = variational_bound(oracle, z0, levels, noise, reconstruction).total.item() / z0.numel()
    assert 0 < nats - math.log(2 * math.pi * math.e * oracle.variance) / 2 < 0.06
