import re
from dataclasses import replace

import pytest
import torch

from promptdiffusion import Request
from promptdiffusion.diffusion.schedules import square_root
from promptdiffusion.research.baselines.diffusion_lm.guides import LONGEST_MOVE, UPDATES, guide_for
from promptdiffusion.research.baselines.diffusion_lm.noise import noised
from promptdiffusion.research.baselines.diffusion_lm.sampler import FREE
from promptdiffusion.research.baselines.diffusion_lm.variant import Variant
from promptdiffusion.research.baselines.draws import Draws
from promptdiffusion.research.baselines.systems import SYSTEMS
from promptdiffusion.research.baselines.vocabulary import END
from promptdiffusion.settings import Sampling

ALL = [name for name in SYSTEMS if "diffusion" in name]


@pytest.fixture
def with_words(rival, job):
    def load(name, **steering):
        system = rival(name, **steering)
        return system, system.vocabulary.encode(job(name).texts[:8], system.config.shape.positions)

    return load


def test_the_schedule_is_the_product_of_the_published_betas():
    signal = 1 - (torch.arange(2001, dtype=torch.float64) / 2000 + 1e-4).sqrt()
    expected = (1 - (1 - signal[1:] / signal[:-1]).clamp(max=0.999)).cumprod(0)
    found = square_root(torch.arange(1, 2001, dtype=torch.float64) / 2000).sigmoid()
    torch.testing.assert_close(found, expected, atol=1e-5, rtol=0)


@pytest.mark.parametrize("name", ["diffusion-lm", "diffusion-lm-bert", "diffusion-lef"])
def test_with_the_true_vectors_for_a_denoiser_sampling_ends_on_them(name, with_words):
    system, words = with_words(name)
    truth, seen = system.vectors.table[words], []
    if name == "diffusion-lef":  # it reads words with a head of its own, which six steps have not trained
        system.vectors.logits = system.vectors.nearness
    sampler = replace(system._sampler, denoiser=lambda z, time: seen.append((z, time)) or truth)
    assert sampler(torch.full_like(words, FREE), 200, Draws(range(len(words))), None).equal(words)
    # Each step's input, down to the last, is the truth under that step's noise.
    for z, time in seen[::-60]:
        levels = system.noise.log_snr(time, words)
        eps = (z - noised(truth, 0 * truth, levels)) / (-levels).sigmoid().sqrt()[..., None]
        assert eps.std().item() == pytest.approx(1, abs=0.06)


@pytest.mark.parametrize("name", ALL)
def test_a_guidance_rate_of_zero_is_plain_sampling(name, rival):
    request, guided, plain = Request(attributes={"food": "Thai"}), rival(name, guidance=0, steps=5), rival(name)
    plain.config.steering["attribute"] = Sampling(steps=5)

    def sample(system):
        """With the last vectors: a model that has hardly trained may round any to the same words."""
        seen = []
        system.denoiser.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0]))
        return system.write([request] * 4, range(4)), seen[-1]

    (texts, vectors), (guided_texts, guided_vectors) = sample(plain), sample(guided)
    assert guided_texts == texts
    assert guided_vectors.equal(vectors)
    assert not sample(rival(name, guidance=1, steps=5))[1].allclose(vectors)


@pytest.mark.parametrize(  # one rival for each loss; the masked one learns slowest
    ("name", "training_steps", "least"),
    # Over a random BERT's frozen vectors the other two reach about 0.7, so that bar would fail at random.
    [
        ("diffusion-lm", 600, 0.7),
        pytest.param("masked-diffusion-lm-bert", 1500, 0.5, marks=pytest.mark.slow),
        pytest.param("diffusion-lef-bert", 600, 0.5, marks=pytest.mark.slow),
    ],
)
def test_guidance_steers_a_trained_model_and_infilling_sets_its_length(
    name, training_steps, least, rival, share_stated
):
    system = rival(name, training_steps, guidance=0, steps=20)
    unguided, _ = share_stated(system)
    stated, shuffled = share_stated(rival(name, training_steps, guidance=0.4, steps=20))
    assert stated > max(least, unguided + 0.2)
    assert shuffled < 0.34
    short, long = (system.write([Request(length=length)] * 8, range(8)) for length in (5, 12))
    assert {len(re.findall(r"\w+|\S", text)) for text in short} == {5}
    assert {len(re.findall(r"\w+|\S", text)) for text in long} == {12}


def test_rounding_berts_clean_vectors_recovers_the_words(rival):
    assert rival("diffusion-lm-bert").config.training["checks"]["words recovered from clean vectors %"] > 95


def test_of_two_words_that_bert_cannot_tell_apart_the_commoner_is_written(with_words):
    system, _ = with_words("diffusion-lm-bert")
    rarity, first = system.noise.rarity, system.vocabulary.first_word
    rare, common = first + rarity[first:].argmax(), first + rarity[first:].argmin()
    system.vectors.table[rare] = 1.01 * system.vectors.table[common]
    assert system._sampler.scores(system.vectors.table[rare]).argmax() == common


def test_the_masked_guide_moves_only_the_words_that_matter_and_not_too_far():
    def loss(z, _):
        return -1000 * z[:, 0].sum(1) - 1e-4 * z[:, 1].sum(1)

    z = torch.zeros(1, 2, 8)
    moved = guide_for(Variant(uses_bert=True, order="masked"), "attribute", loss, 0.2)(z, torch.ones(1), z, z + 1)
    assert moved[0, 0].tolist() == pytest.approx([UPDATES * LONGEST_MOVE] * 8)
    assert 0 < moved[0, 1].max() < 0.01


def test_at_a_third_of_the_time_only_the_most_important_bucket_is_noise(with_words):
    system, words = with_words("masked-diffusion-lm-bert")
    signal, ranks = system.noise.log_snr(torch.full((len(words),), 1 / 3), words).sigmoid(), system.noise.ranks(words)
    is_first = ranks > 2 / 3 + 1e-6
    assert is_first.any(1).all()
    assert signal[is_first].max() < 1e-4
    assert signal[ranks < 2 / 3 - 1e-6].min() > 0.98
    assert ranks[words == END].max() == 0


def test_easy_first_never_has_more_signal_later_or_for_a_rarer_word(with_words):
    system, words = with_words("diffusion-lef")
    ranks, times = system.noise.ranks(words), torch.linspace(0, 1, 21)
    levels = torch.stack([system.noise.log_snr(time.expand(len(words)), words) for time in times])
    assert (levels.diff(dim=0) <= 0).all()
    assert (levels.flatten(1)[:, ranks.flatten().argsort()].diff(dim=1) <= 1e-6).all()
    rarities = system.noise.rarity[words] * (words >= system.vocabulary.first_word)
    assert (ranks[words == system.vocabulary.first_word + system.config.words.index(" food")] < ranks.max()).all()
    assert rarities.gather(1, ranks.argmax(1, keepdim=True)).min() > 0.5


def test_easy_first_is_the_plain_schedule_for_a_word_of_middle_rank(with_words, monkeypatch):
    system, words = with_words("diffusion-lef")
    monkeypatch.setattr(system.noise, "ranks", lambda words: torch.full(words.shape, 0.5))
    time = torch.linspace(0, 1, len(words))
    torch.testing.assert_close(system.noise.log_snr(time, words), square_root(time)[:, None].expand(words.shape))


def test_a_bert_narrower_than_the_vectors_gets_one_line(cli, corpus_folder, tagger_folder, bert_folder, tmp_path):
    given = ["--data-dir", corpus_folder, "--tagger", tagger_folder, "--backbone", bert_folder, "--steps=2"]
    status, _, log = cli("train", "--system=diffusion-lm-bert", "--out", tmp_path / "rival", *given)
    assert (status, log.splitlines()[-1].endswith("a larger BERT."), [*tmp_path.iterdir()]) == (1, True, [])
