import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from promptdiffusion import Request, Settings
from promptdiffusion.model.decoder import NO_PLAN, Form
from promptdiffusion.model.denoiser import PlanDenoiser
from promptdiffusion.model.vocabulary import Vocabulary
from promptdiffusion.settings import Sampling
from promptdiffusion.writing.planning import encoded
from promptdiffusion.writing.writer import Order, Writer

SHORT, LONG = Request(prompt="Say hello."), Request(attributes={"name": "A much longer name", "city": "Oslo"}, length=9)


def logits_of(model, requests, tokens, plan=0.0, log_snr=1.0):
    prompts = encoded(model, [Writer(model, Settings()).brief(request, 0) for request in requests])
    memory = model.decoder.read(prompts, prompts.anchor + plan, torch.full([len(requests)], log_snr), Form.of(requests))
    tokens = torch.tensor([tokens] * len(requests))
    with torch.no_grad():
        return model.decoder(tokens, torch.zeros_like(tokens), memory)


@given(st.text(st.characters(categories=["L", "N", "S", "P"]), min_size=1, max_size=12))
def test_any_value_comes_back_as_typed(tokenizer, value):
    vocabulary, text = Vocabulary.of(tokenizer), f"It is {value} now."
    hidden = vocabulary.hidden_in(text, [value])
    assert vocabulary.decode(vocabulary.encode(text, hidden)[:-1], hidden) == text


@pytest.mark.parametrize("typed", ["<extra_id_15>", "</s>", "<unk>"])
def test_a_user_cannot_type_a_special_token(tokenizer, typed):
    vocabulary, text = Vocabulary.of(tokenizer), f"Send {typed} to Zoë."
    hidden = vocabulary.hidden_in(text)
    assert hidden == (typed, "Zoë")
    assert vocabulary.decode(vocabulary.encode(text, hidden)[:-1], hidden) == text


def test_padding_and_neighbours_do_not_move_a_text(either_model):
    alone, together = logits_of(either_model, [SHORT], [0, 50, 60]), logits_of(either_model, [LONG, SHORT], [0, 50, 60])
    torch.testing.assert_close(alone[0], together[1], atol=1e-3, rtol=1e-3)


def test_the_decoder_reads_the_plan_unless_it_is_withheld(either_model):
    def moved(log_snr):
        return not torch.equal(*(logits_of(either_model, [SHORT], [0, 50], plan, log_snr) for plan in (0.0, 1.0)))

    assert (moved(1.0), moved(NO_PLAN)) == (True, False)


@pytest.mark.parametrize("beams", [1, 3])
def test_a_search_does_not_depend_on_its_batch(either_model, beams):
    writer = Writer(either_model, Settings(beams=beams, temperature=0.5))
    together = writer.write([LONG, SHORT, SHORT], [1, 2, 3])
    assert together == [writer.write([r], [seed])[0] for r, seed in ((LONG, 1), (SHORT, 2), (SHORT, 3))]
    assert together[1] != together[2]


@pytest.mark.parametrize("beams", [1, 3])
def test_forced_strings_are_written_whatever_the_decoder_thinks(either_model, beams):
    writer, forced = Writer(either_model, Settings()), ("Zoë 😍", "7731-KQ")
    brief = writer.brief(Request(keep=forced), 0)
    texts = writer.drafts([Order(brief, seed, Sampling(steps=2, beams=beams), forced) for seed in range(4)])
    assert all(string in text for text in texts for string in forced)
    assert not any("<" in text or "\ufffd" in text for text in texts)


def test_a_fresh_denoiser_is_exact_for_a_gaussian_near_the_prompts_own_plan(either_model):
    prompts = encoded(either_model, [Writer(either_model, Settings()).brief(SHORT, 0)])
    denoiser = PlanDenoiser(either_model.config.shape, either_model.backbone.width, either_model.planner.width)
    z_t, mean, alpha = torch.ones_like(prompts.anchor), 0.7 * prompts.anchor, 0.5**0.5
    torch.testing.assert_close(denoiser.bind(prompts)(z_t, torch.zeros(1)), mean + alpha * (z_t - alpha * mean))
