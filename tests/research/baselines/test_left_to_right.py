import re

import pytest
import torch

from promptdiffusion import Request
from promptdiffusion.paper.config import CodecConfig
from promptdiffusion.request import POS_TAGS
from promptdiffusion.research.baselines import fine_tuned, steered
from promptdiffusion.research.baselines.bart import PlainBart
from promptdiffusion.research.baselines.draws import Draws
from promptdiffusion.research.baselines.fine_tuned import prompt_of
from promptdiffusion.research.baselines.goals import Goal
from promptdiffusion.research.baselines.gpt2 import GPT2
from promptdiffusion.research.baselines.transformer import Transformer

STEPS = 360


@pytest.fixture(autouse=True)
def more_steps_for_classifiers(monkeypatch):
    monkeypatch.setattr(steered, "LANGUAGE_MODEL_SHARE", 0.5)


@pytest.mark.parametrize("name", ["gpt2", "gpt2-beam", "bart"])
def test_fine_tuning_teaches_control_and_shuffling_takes_it_away(name, rival, share_stated, monkeypatch):
    monkeypatch.setattr(fine_tuned, "SHARES", {"attribute": 0.98, "pos": 0.01, "length": 0.01})
    for kind in (GPT2, PlainBart):
        monkeypatch.setattr(kind, "learning_rate", 1e-2)  # these models are not pretrained
    cooler = {} if name == "gpt2-beam" else {"temperature": 0.3}
    stated, shuffled = share_stated(rival(name, 300 if name == "bart" else 900, **cooler))
    assert stated > 0.8
    assert shuffled < 0.34


def test_plain_bart_trains_only_adapters_of_our_rank(rival):
    tensors = rival("bart").own_tensors()
    trained = {name: tensor for name, tensor in tensors.items() if name.endswith((".up", ".down"))}
    assert {min(tensor.shape) for tensor in trained.values()} == {CodecConfig().lora_rank}
    assert all(".decoder.layers." in name for name in trained)
    assert all("lm_head" in name or "final_logits_bias" in name for name in tensors.keys() - trained.keys())


def test_each_tag_has_its_own_word_in_a_prompt():
    assert len(set(prompt_of(Goal("pos", "", tags=POS_TAGS)).split())) == len(POS_TAGS)


@pytest.mark.parametrize("name", ["pplm", "fudge"])
def test_no_guidance_leaves_the_language_models_distribution(name, rival, job):
    system = rival(name, STEPS, guidance=0)
    words = system.vocabulary.encode(job(name).texts[:1])
    score = system.scorer([Goal("attribute", "restaurants", ("food", "Thai"))], system.config.steering["attribute"])
    for place in range(words.shape[1] - 1):
        plain = system.language_model.next_word(system.language_model(words[:, : place + 1])[0])
        torch.testing.assert_close(score(words[:, place]).softmax(1), plain.exp(), atol=1e-5, rtol=0)


@pytest.mark.parametrize(("name", "strength"), [("pplm", 0.5), ("fudge", 1)])
def test_guidance_makes_the_wanted_word_likelier(name, strength, rival):
    system, foods = rival(name, STEPS, guidance=strength), ("Thai", "Irish", "Greek")
    numbers = {word.strip(): n for n, word in enumerate(system.config.words, system.vocabulary.first_word)}
    goals = [Goal("attribute", "restaurants", ("food", food)) for food in foods]
    score = system.scorer(goals, system.config.steering["attribute"])
    with torch.no_grad():
        for word in (system.vocabulary.starts["restaurants"], numbers["Marlow"], numbers["serves"]):
            chances = score(torch.full((3,), word)).softmax(1)[:, [numbers[food] for food in foods]]
    assert chances.diagonal().mean() > 1.15 * chances.mean()


def test_fudge_follows_attributes_lengths_and_tags(rival, share_stated):
    fudge = rival("fudge", STEPS, guidance=4)
    stated, shuffled = share_stated(fudge)
    assert stated > 0.8
    assert shuffled < 0.34
    short, long = (
        [len(re.findall(r"\w+|\S", t)) for t in fudge.write([Request(length=n)] * 9, range(9))] for n in (5, 12)
    )
    assert (sorted(short)[4], sorted(long)[4]) == (5, 12)
    tags = "ADP DET NOUN PUNCT NOUN AUX DET NOUN NOUN NOUN NOUN PUNCT"
    assert all(text.startswith("By the") for text in fudge.write([Request(pos=tags)] * 5, range(5)))


@torch.no_grad()
def test_the_cache_gives_what_a_whole_pass_gives():
    torch.manual_seed(0)
    transformer, inputs, cache = Transformer(64, 2, causal=True), torch.randn(2, 5, 64), None
    for weight in transformer.parameters():
        weight.normal_(std=0.2)
    for place, expected in enumerate(transformer(inputs)[0].unbind(1)):
        state, cache = transformer(inputs[:, place : place + 1], cache)
        torch.testing.assert_close(state[:, 0], expected)


def test_draws_follow_the_softmax_of_the_best():
    logits = torch.tensor([0.1, 0.0, 0.6, 0.3]).log().expand(1, 20_000, -1)
    for drawn, expected in [
        (Draws([0]).choose(logits), [0.1, 0, 0.6, 0.3]),
        (Draws([0]).choose_among_best(logits, 2), [0, 0, 2 / 3, 1 / 3]),
    ]:
        assert (drawn[0].bincount() / drawn.numel()).tolist() == pytest.approx(expected, abs=0.01)


def test_fudges_lstm_learns_in_training_mode_as_cudnn_demands(train_rival, tmp_path, monkeypatch):
    forward, modes = torch.nn.LSTM.forward, []
    monkeypatch.setattr(
        torch.nn.LSTM, "forward", lambda own, *given: modes.append(own.training) or forward(own, *given)
    )
    train_rival("fudge", tmp_path / "fudge", 4)
    assert modes == [True, True]


def test_rotary_positions_need_no_logspace_on_the_device(monkeypatch):
    """MPS has none. The meta device stands in for it."""
    logspace, devices = torch.logspace, []
    monkeypatch.setattr(torch, "logspace", lambda *a, **k: devices.append(k.get("device")) or logspace(*a, **k))
    Transformer(32, 0, causal=True).to("meta")(torch.zeros(1, 3, 32, device="meta"))
    assert devices == [None]
