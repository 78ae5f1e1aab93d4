import json

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from promptdiffusion import PromptDiffusion, Request, Settings
from promptdiffusion.diffusion.guidance import anchored, watched
from promptdiffusion.diffusion.process import scales
from promptdiffusion.diffusion.samplers import SAMPLERS
from promptdiffusion.paper.writer import PaperWriter
from promptdiffusion.writing.drawing import MAX_DRAWS

THAI = {"attributes": {"food": "Thai"}}
QUINCE, FILM = "Quince serves Thai food by the park.", "The baker made a slow film with awful music."


@pytest.fixture
def latent(multitask):
    """The sampler's result for a request."""

    def sample(request, name="ddim", denoiser=None):
        found = []

        def sampler(*arguments):
            found.append(SAMPLERS[name](*arguments))
            return found[-1]

        settings = Settings(sampler=sampler, denoiser=denoiser, guidance=2, steps=3)
        multitask.generate(request, seed=0, settings=settings)
        return found[0]

    return sample


@pytest.mark.parametrize("sampler", SAMPLERS.values())
def test_an_anchored_sampler_starts_from_the_noised_source(sampler):
    z0, seen, generator = torch.full((1, 100, 100), 3.0), [], torch.Generator().manual_seed(0)
    denoiser = anchored(watched(lambda z_t, _: z_t, seen), z0, -12)
    sampler(denoiser, torch.tensor([-12.0, -1, 2]), lambda: torch.randn(z0.shape, generator=generator))
    (z_t, level), _ = seen
    alpha, sigma = scales(level, z0)
    assert (z_t.mean().item(), z_t.std().item()) == pytest.approx((3 * alpha.item(), sigma.item()), abs=0.03)


def test_weights_of_one_and_zero_equal_the_prompt_with_and_without(latent):
    both = {"attributes": {"food": "Thai", "area": "park"}}
    torch.testing.assert_close(latent(both | {"weights": {"area": 1}}), latent(both))
    torch.testing.assert_close(latent(both | {"weights": {"AREA": 0}}), latent(THAI), atol=1e-4, rtol=0)
    assert not latent(both).allclose(latent(THAI), atol=0.01)


def test_a_blend_ends_on_each_texts_own_latent(latent):
    for share, end in ((0, QUINCE), (1, FILM)):
        blended = latent({"like": QUINCE, "towards": FILM, "share": share})
        torch.testing.assert_close(blended, latent({"like": end}), atol=1e-4, rtol=0)


def test_steering_one_text_leaves_its_neighbours_alone(multitask):
    requests = [
        THAI,
        THAI | {"avoid": {"area": ["park", "harbour"]}},
        THAI | {"keep": "no pub", "weights": {"food": 2}},
    ]
    requests += [{"edit": QUINCE, "attributes": {"food": "Greek"}}, {"edit": FILM, "strength": 0.1}]
    assert multitask.generate(requests, seed=0) == multitask.generate(requests, seed=0, settings=Settings(batch_size=1))


@settings(max_examples=6)
@given(
    st.lists(st.text("ab é£.'</s>漢", min_size=1, max_size=30).filter(str.strip), min_size=1, max_size=4), st.booleans()
)
def test_every_kept_phrase_is_in_the_text(multitask, phrases, with_beams):
    request = Request(keep=phrases, length=8 if with_beams else None, **THAI)
    (result,) = multitask.generate(request, seed=0, settings=Settings(beams=1 + with_beams))
    assert all(phrase in result.text for phrase in request.keep)


def test_a_new_name_needs_no_flag_and_stays_on_one_line(cli, multitask_folder):
    status, out, _ = cli("generate", "--model", multitask_folder, "--set", "name=Luigi's\n Place", "-n", 4, "--seed", 0)
    assert (status, ["Luigi's Place" in line for line in out.splitlines()]) == (0, [True] * 4)


def test_verify_redraws_misses_and_marks_what_still_misses(cli, model_folder, monkeypatch):
    drawn = []

    def write(_, requests, seeds):
        drawn.extend(request.attributes["food"] for request in requests)
        return ["Thai food." if seed % 2 else "Some food." for seed in seeds]

    monkeypatch.setattr(PaperWriter, "write", write)

    def run(food, *flags):
        return cli("generate", "--model", model_folder, "--set", f"food={food}", "-n", 6, "--seed", 0, *flags)[1:]

    assert "Some food." in run("Thai")[0]
    assert run("Thai", "--verify") == ("Thai food.\n" * 6, "")
    out, log = run("Greek", "--verify")
    assert (out.count("\tMISSES food=Greek\n"), drawn.count("Greek")) == (6, 6 * MAX_DRAWS)
    assert "6 of 6" in log
    assert json.loads(run("Greek", "--verify", "--format=jsonl")[0].splitlines()[0])["misses"] == ["food=Greek"]
    assert sorted(run("Thai", "--verify", "--unique")[0].splitlines()) == ["Some food.\tMISSES food=Thai", "Thai food."]


def test_the_commands_write_what_the_api_returns(cli, multitask, multitask_folder):
    def lines(*arguments):
        return cli(*arguments, "--model", multitask_folder, "--precision=fp32", "--seed=3")[1].splitlines()

    edits = multitask.edit(QUINCE, {"food": "Greek"}, strength=0.7, n=2, seed=3)
    assert lines("edit", QUINCE, "--set=food=greek", "--strength=0.7", "-n2") == [result.text for result in edits]
    blends = multitask.blend(QUINCE, FILM, points=3, seed=3)
    assert lines("blend", QUINCE, FILM, "--points=3") == [result.text for result in blends]
    assert [result.request.share for result in blends] == [0, 0.5, 1]


class GaussianDenoiser:
    """Exact for standard normal latents. Where the tiny trained one goes depends on the CPU that trained it."""

    def bind(self, prompts, latent_mask):
        return lambda z_t, log_snr: scales(log_snr, z_t)[0] * z_t


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_a_stronger_edit_moves_further_from_its_source(multitask, latent, sampler):
    encoder = multitask._model.codec.encoder
    source = encoder.plan(*encoder.read([FILM]))
    request = {"edit": FILM, "attributes": {"sentiment": "positive"}}
    edits = (latent(request | {"strength": strength}, sampler, GaussianDenoiser()) for strength in (0, 0.2, 1))
    none, some, most = (edit.dist(source) for edit in edits)
    assert none < some < most


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["edit", " "], "empty or too long"),
        (["edit", "A pub.", "--strength=1.5"], "less than or equal to 1"),
        (["edit", "A pub.", "--strength=nan"], "strength"),
        (["edit", "A pub.", "--set=food=Tahi"], "closest known values"),
        (["blend", "A pub.", "A film.", "--points=1"], "2 to 101 points"),
        (["generate", "--avoid=food"], "has no '='"),
        (["generate", "--avoid=name=Luigi"], "never saw"),
        (["generate", "--set=food=Thai", "--avoid=FOOD=thai"], "both set and avoided"),
        (["generate", "--set=food=Thai", "--avoid=sentiment=negative"], "No domain has food and sentiment"),
        (["generate", "--weight=food=2"], "has a weight but no value"),
        (["generate", "--set=food=Thai", "--weight=food=much"], "valid number"),
        (["generate", "--keep=" + "a" * 201], "200 characters"),
        (["generate", "--keep=a\x1bb"], "control character"),
    ],
)
def test_bad_input_gets_one_line(cli, multitask_folder, arguments, message):
    status, out, log = cli(*arguments, "--model", multitask_folder)
    assert (status, out, log.count("\n")) == (1, "", 1)
    assert message in log


def test_the_fast_path_keeps_to_its_shortlist_only_for_plain_records(multitask_folder):
    fast = PromptDiffusion.from_pretrained(multitask_folder, device="cpu", fast=True)
    listed = {*map(int, fast._model.config.record_tokens.split())}
    assert listed >= {*fast._model.backbone.tokenize([QUINCE])[0]}
    fast._model.codec.decoder.set_shortlist(fast._model.backbone.tokenize(["pub"])[0])
    plain, kept, review = fast.generate([THAI, THAI | {"keep": "pub"}, {"attributes": {"domain": "movies"}}], seed=0)
    assert set(plain.text.split()) == {"pub"}
    assert len(set(kept.text.split())) > 2
    assert "film" in review.text
