import pytest
import torch
from diffusers import DDIMScheduler, DDPMScheduler, DPMSolverMultistepScheduler

from promptdiffusion.diffusion.guidance import classifier_free
from promptdiffusion.diffusion.process import clean_estimate, scales
from promptdiffusion.diffusion.samplers import SAMPLERS, ancestral, ddim, dpm2m
from promptdiffusion.diffusion.schedules import SCHEDULES, linear, noise_levels


@pytest.mark.parametrize("schedule", SCHEDULES.values())
@pytest.mark.parametrize("sampler", SAMPLERS.values())
def test_the_oracle_recovers_mean_and_variance(sampler, schedule, oracle, noise_source):
    samples = sampler(oracle, noise_levels(schedule, 500), noise_source(1, 100, 200))
    assert samples.mean().item() == pytest.approx(oracle.mean, abs=0.02)
    assert samples.var().item() == pytest.approx(oracle.variance, rel=0.05)


@pytest.mark.parametrize(("sampler", "gain"), [(ddim, 2), (dpm2m, 4)])
def test_doubling_the_steps_shrinks_the_error_by_the_order(sampler, gain, oracle, noise_source):
    def error(steps):
        levels, start = torch.linspace(-6, 6, steps + 1, dtype=torch.float64), noise_source(1, 1, 50)()
        (alpha, sigma), (last_alpha, last_sigma) = scales(levels[0], start), scales(levels[-1], start)
        constant = (start - alpha * oracle.mean) / (alpha**2 * oracle.variance + sigma**2).sqrt()
        exact = last_alpha * oracle.mean + constant * (last_alpha**2 * oracle.variance + last_sigma**2).sqrt()
        return (sampler(oracle, levels, lambda: start) - oracle(exact, levels[-1])).abs().mean().item()

    assert error(64) / error(128) == pytest.approx(gain, rel=0.15)


@pytest.mark.parametrize(("prediction", "theirs"), [("noise", "epsilon"), ("clean", "sample"), ("v", "v_prediction")])
@pytest.mark.parametrize(
    ("sampler", "scheduler", "options", "steps"),
    [
        (ancestral, DDPMScheduler, {"clip_sample": False}, 1000),
        (ddim, DDIMScheduler, {"clip_sample": False}, 20),
        (dpm2m, DPMSolverMultistepScheduler, {}, 20),
    ],
)
def test_samplers_match_diffusers(sampler, scheduler, options, steps, prediction, theirs, noise_source):
    def network(z_t, log_snr):
        return torch.tanh(z_t + 0.1 * log_snr.reshape(-1, 1, 1))

    reference = scheduler(prediction_type=theirs, timestep_spacing="trailing", **options)
    reference.set_timesteps(steps)
    generator = torch.Generator().manual_seed(0)
    z_t = torch.randn(2, 3, 4, generator=generator, dtype=torch.float64)
    for step in reference.timesteps:
        output = network(z_t, reference.alphas_cumprod[step].double().logit())
        z_t = reference.step(output, step, z_t, generator=generator).prev_sample

    ours = sampler(
        lambda z, log_snr: clean_estimate(prediction, network(z, log_snr), z, log_snr),
        noise_levels(linear, steps),
        noise_source(2, 3, 4),
    )
    torch.testing.assert_close(ours, z_t.double(), rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize(("scale", "expected"), [(0, 1.0), (1, 3.0), (2.5, 6.0)])
def test_guidance_runs_along_the_line_from_unconditional_to_conditional(scale, expected):
    guided = classifier_free(lambda z, _: z + 3, lambda z, _: z + 1, scale)
    assert guided(torch.zeros(1, 1, 1), torch.zeros(1)).item() == expected
