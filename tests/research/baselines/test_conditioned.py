"""D3PM, SUNDAE and DiffuSeq, each against a case that is small enough to enumerate."""

import itertools
import json
import re
from dataclasses import replace

import pytest
import torch
from torch.nn.functional import one_hot

from promptdiffusion import Request
from promptdiffusion.diffusion.process import scales
from promptdiffusion.research.baselines import d3pm, diffuseq, sundae
from promptdiffusion.research.baselines.conditioned import Canvas
from promptdiffusion.research.baselines.config import Shape
from promptdiffusion.research.baselines.draws import Draws
from promptdiffusion.research.baselines.systems import SYSTEMS
from promptdiffusion.research.baselines.vocabulary import MASK

# A row is one given word and two free ones. The words are 0 to 2, below MASK.
PAIRS = [*itertools.product(range(3), repeat=2)]
TEXT = (2, 0)


def rows_of(pair, count):
    return torch.tensor([1, *pair]).repeat(count, 1), torch.tensor([False, True, True]).repeat(count, 1)


def shares_of(words):
    """Of each pair, `[3, 3]`."""
    assert (words[:, 0] == 1).all()
    return (3 * words[:, 1] + words[:, 2]).bincount(minlength=9).view(3, 3) / len(words)


@pytest.fixture
def logits():
    """Any denoiser at all: for each two noisy words, each place's logits."""
    return 1.5 * torch.randn(4, 4, 3, 3, generator=torch.Generator().manual_seed(0))


def looking_up(table):
    def predict(words):
        assert (words[:, 0] == 1).all()
        return table[words[:, 1], words[:, 2]]

    return predict


def test_d3pms_loss_is_the_bound_that_its_transition_matrices_give(logits):
    steps, expected, reached = 4, 0.0, torch.eye(4)
    for step in range(1, steps + 1):
        beta = 1 / (steps - step + 1)
        transition = (1 - beta) * torch.eye(4) + beta * one_hot(torch.tensor(MASK), 4)
        before, reached = reached, reached @ transition
        for noisy in itertools.product(*((word, MASK) for word in TEXT)):
            chance = reached[TEXT[0], noisy[0]] * reached[TEXT[1], noisy[1]]
            for place in (place for place in range(2) if chance):
                guess = logits[noisy][place + 1].softmax(0)
                joint = before[:3] * transition[:, noisy[place]]  # q(x_t-1, x_t | x_0), for each x_0
                true, learnt = (own / own.sum() for own in (joint[TEXT[place]], guess @ joint))  # equations 3 and 4
                divergence = (true.xlogy(true) - true.xlogy(learnt)).sum()
                surprise = -guess[TEXT[place]].log() * (noisy[place] == MASK)
                expected += chance * (divergence + d3pm.PREDICTION_WEIGHT * surprise) / 2
    found = d3pm.hybrid_loss(looking_up(logits), *rows_of(TEXT, 400_000), torch.Generator().manual_seed(0), steps)
    assert found.item() == pytest.approx(expected.item(), rel=0.005)


@pytest.mark.parametrize("steps", [1, 3, 1000])
def test_with_an_oracle_d3pm_recovers_the_data_but_for_words_unmasked_at_once(steps):
    data, oracle = torch.tensor([[0.5, 0, 0], [0, 0, 0.3], [0, 0.2, 0]]), torch.ones(4, 4, 3, 3)
    oracle[:, :3, 1], oracle[:, MASK, 1] = data.T, data.sum(1)
    oracle[:3, :, 2], oracle[MASK, :, 2] = data[:, None], data.sum(0)
    written = d3pm.unmask(looking_up(oracle.log()), *rows_of(TEXT, 4000), steps, Draws(range(4000)))
    independent = data.sum(1)[:, None] * data.sum(0)
    torch.testing.assert_close(shares_of(written), data.lerp(independent, 1 / steps), atol=0.02, rtol=0)


def sundae_step(logits, share):
    """The chain's matrix `[9, 9]`, where each word is redrawn with chance `share`."""
    places = [share * logits[pair][1:].softmax(-1) + (1 - share) * one_hot(torch.tensor(pair), 3) for pair in PAIRS]
    return torch.stack([first.outer(second).flatten() for first, second in places])


def test_sundaes_loss_is_the_mean_over_every_corruption_and_every_draft(logits):
    kept = torch.linspace(0, 1, 2001)[:, None, None]
    first, second = (kept * one_hot(torch.tensor(TEXT), 3) + (1 - kept) / 3).unbind(1)
    corrupted = (first[:, :, None] * second[:, None]).mean(0).flatten()
    surprise = torch.stack([-logits[pair].log_softmax(-1)[(1, 2), TEXT].mean() for pair in PAIRS])
    expected = (corrupted + corrupted @ sundae_step(logits, 1)) @ surprise / 2
    generator, (words, is_free) = torch.Generator().manual_seed(0), rows_of(TEXT, 400_000)
    noise = torch.randint(3, words.shape, generator=generator)
    found = sundae.unrolled_loss(looking_up(logits), words, is_free, noise, generator)
    assert found.item() == pytest.approx(expected.item(), rel=0.003)


def test_sundaes_chain_is_the_product_of_its_steps_matrices(logits):
    expected = (sundae_step(logits, 1) @ sundae_step(logits, sundae.UPDATED_SHARE))[PAIRS.index(TEXT)]
    written = sundae.rewrite(looking_up(logits), *rows_of(TEXT, 4000), 2, Draws(range(4000)))
    torch.testing.assert_close(shares_of(written).flatten(), expected, atol=0.02, rtol=0)


def test_with_an_oracle_diffuseq_writes_the_texts_of_its_source_under_the_right_noise():
    table = 3**0.5 * torch.eye(3)
    data = table[torch.tensor([[1, 0, 2], [1, 2, 0], [0, 1, 1]])]  # the last has another source
    seen = []

    def oracle(z_t, log_snr):
        seen.append((z_t, log_snr))
        alpha, sigma = scales(log_snr, z_t[:, None])
        distances = ((z_t[:, None] - alpha * data) / sigma)[:, :, 1:].square().sum((2, 3))
        is_source = (z_t[:, None, 0] == data[:, 0]).all(-1)
        return torch.einsum("bn,nkd->bkd", (-distances / 2).masked_fill(~is_source, -torch.inf).softmax(1), data)

    canvas = Canvas(*rows_of((1, 1), 600), None, torch.ones(1, 1, 3, dtype=torch.bool))
    written = diffuseq.denoise(oracle, table, canvas, 20, Draws(range(600)))
    halves = torch.tensor([[0, 0, 0.5], [0, 0, 0], [0.5, 0, 0]])
    torch.testing.assert_close(shares_of(written), halves, atol=0.05, rtol=0)
    z_t, log_snr = seen[-3]
    alpha, sigma = scales(log_snr, z_t)
    assert ((z_t - alpha * table[written]) / sigma)[:, 1:].std().item() == pytest.approx(1, abs=0.06)


def test_minimum_risk_takes_the_text_between_the_others():
    assert (
        diffuseq.least_risky(["one two five", "six", "one two three four", "seven three four"]) == "one two three four"
    )


@pytest.mark.parametrize("name", ["d3pm", "sundae", "diffuseq"])
def test_training_teaches_each_control_and_shuffling_takes_it_away(name, rival, share_stated):
    system = rival(name, 200, steps=12)
    stated, shuffled = share_stated(system)
    assert stated > 0.8
    assert shuffled < 0.34
    tags = "ADP DET NOUN PUNCT NOUN AUX DET NOUN NOUN NOUN NOUN PUNCT"
    assert all(text.startswith("By the") for text in system.write([Request(pos=tags)] * 5, range(5)))
    for text in system.write([Request(length=5)] * 5, range(5)):
        assert re.fullmatch(r"\w+ (is|serves) \w+ \w+\.", text)


def test_diffuseq_rewords_a_question_and_copies_a_word_that_it_never_saw(cli, qqp_folder, tmp_path, monkeypatch):
    monkeypatch.setitem(
        SYSTEMS, "diffuseq", replace(diffuseq.SYSTEM, shape=Shape(width=32, layers=2, words=12, batch_tokens=128))
    )
    flags = ["--recipe", "qqp", "--data-dir", qqp_folder, "--steps", 200, "--out", tmp_path / "model"]
    assert "does not reword" in cli("train", "--system", "sundae", *flags)[2]
    assert cli("train", "--system", "diffuseq", *flags)[0] == 0
    _, line, _ = cli(
        "edit", "How do I mend a Zeppelin?", "--model", tmp_path / "model", "--format", "jsonl", "--seed", 0
    )
    assert json.loads(line)["text"] == "can one fix the zeppelin?"
    assert "give a text to edit" in cli("generate", "--model", tmp_path / "model", "--length", 6)[2]
