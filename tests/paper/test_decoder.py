import math
from dataclasses import replace

import pytest
import torch

from promptdiffusion.paper import search
from promptdiffusion.paper.config import CodecConfig
from promptdiffusion.paper.decoder import Decoder
from promptdiffusion.paper.latent_reader import DecoderInput, LatentReader

CONFIG = CodecConfig(plan_vectors=2, latent_width=8, width=32, lora_rank=4, max_tokens=8)
TEXTS = ["Marlow serves Thai food by the park.", "Quince is a pub."]


@pytest.fixture
def given():
    latents = torch.randn(2, 2 + 8, 8, generator=torch.Generator().manual_seed(1))
    wording = torch.randn(2, 6, CONFIG.wording_width, generator=torch.Generator().manual_seed(2))
    wording[1, 4:] = 0
    return DecoderInput.of(latents, 2, torch.ones(2), [8, 5]).worded(wording, wording.flip(2), torch.ones(2))


@pytest.fixture
def tokens(backbone):
    return backbone.pad(backbone.tokenize(TEXTS))


@pytest.fixture
def decoder(backbone):
    """With adapters and nudges that are not zero."""
    torch.manual_seed(0)
    decoder = Decoder(CONFIG, backbone)
    for weight in decoder.parameters():
        torch.nn.init.normal_(weight, std=0.2)
    return decoder


def favour(decoder, tokens, bonus):
    logits, bonuses = decoder.logits, torch.zeros(decoder.backbone.vocabulary_size)
    bonuses[tokens] = bonus
    decoder.logits = lambda hidden, **_: logits(hidden) + bonuses


@pytest.mark.parametrize("training", [True, False])
def test_a_fresh_decoder_is_barts_own(backbone, given, tokens, training):
    fresh = Decoder(CONFIG, backbone)
    memory, mask = fresh.reader.memory(given, fresh.reader.start(given))
    expected = backbone.bart.decoder(input_ids=tokens, encoder_hidden_states=memory, encoder_attention_mask=mask)
    with torch.set_grad_enabled(training):
        hidden = fresh(tokens, torch.zeros_like(tokens), fresh.start(given))
    torch.testing.assert_close(hidden, expected.last_hidden_state)


@torch.no_grad()
def test_merging_changes_no_output_and_leaves_bart_alone(decoder, backbone, given, tokens):
    before, bart = decoder.token_losses(tokens, given), [weight.clone() for weight in backbone.bart.parameters()]
    decoder.merge_adapters()
    decoder.merge_adapters()
    torch.testing.assert_close(decoder.token_losses(tokens, given), before, atol=1e-4, rtol=1e-4)
    assert all(map(torch.equal, bart, backbone.bart.parameters()))


def test_decoders_on_one_backbone_share_no_adapter_and_save_nothing_of_bart(decoder, backbone, given, tokens):
    other = Decoder(CONFIG, backbone)
    before = other.token_losses(tokens, given)
    decoder.token_losses(tokens, given).sum().backward()
    decoder.merge_adapters()
    assert torch.equal(other.token_losses(tokens, given), before)
    assert all(weight.grad is None for weight in [*other.parameters(), *backbone.bart.parameters()])
    assert all(weight.grad.any(1).all() for weight in decoder.layers.parameters())
    assert all(name.startswith("reader.") or name.endswith((".down", ".up")) for name in decoder.state_dict())


@torch.no_grad()
def test_the_cache_gives_what_a_whole_pass_gives(decoder, backbone, given, tokens):
    words, state = backbone.words_so_far(tokens), decoder.start(given)
    pieces = [decoder(tokens[:, :2], words[:, :2], state)]
    pieces += [decoder(tokens[:, [at]], words[:, [at]], state) for at in range(2, tokens.shape[1])]
    torch.testing.assert_close(torch.cat(pieces, 1), decoder(tokens, words, decoder.start(given)), atol=1e-4, rtol=0)


def test_padding_and_neighbours_do_not_move_a_loss(decoder, backbone, given, tokens):
    alone = decoder.token_losses(backbone.pad(backbone.tokenize(TEXTS[1:])), given.select([1]))
    torch.testing.assert_close(decoder.token_losses(tokens, given)[1].sum(), alone.sum())


def test_an_absent_wording_is_the_same_beside_a_given_one(decoder, given, tokens):
    absent = DecoderInput.unworded(given.plan, given.plan_log_snr, given.skeleton, given.word_count)
    beside = absent.worded(given.wording * torch.tensor([1, 0])[:, None, None], given.wording, torch.ones(2))
    torch.testing.assert_close(decoder.token_losses(tokens, beside)[1], decoder.token_losses(tokens, absent)[1])


@pytest.mark.parametrize("part", ["plan", "plan_log_snr", "skeleton", "word_count", "wording", "wording_log_snr"])
def test_every_input_reaches_the_output(decoder, given, tokens, part):
    without = replace(given, **{part: getattr(given, part) * 0})
    assert not torch.allclose(decoder.token_losses(tokens, given), decoder.token_losses(tokens, without))


@pytest.mark.parametrize("options", [{}, {"beams": 3}, {"temperature": 1.0}, {"beams": 3, "temperature": 1.0}])
def test_a_text_does_not_depend_on_its_batch(decoder, backbone, given, options):
    favour(decoder, [*backbone.tokenize(TEXTS)[1], backbone.end_id], 10)
    alone = [search.decode(decoder, given.select([row]), [seed], **options)[0] for row, seed in enumerate([5, 6])]
    assert search.decode(decoder, given, [5, 6], **options) == alone


@pytest.fixture
def write_by_table(decoder, backbone, given, monkeypatch):
    """Decode with next-word probabilities that depend only on the last word; `None` is the start or the end."""

    def write(table, **options):
        ids = {word: backbone.tokenize([word])[0][0] for word in table if word}
        logits = torch.full((backbone.vocabulary_size,) * 2, -50.0)
        for last, following in table.items():
            for word, chance in following.items():
                logits[ids.get(last, backbone.start_id), ids.get(word, backbone.end_id)] = math.log(chance)
        monkeypatch.setattr(decoder, "forward", lambda tokens, words, state: tokens)
        monkeypatch.setattr(decoder, "logits", lambda tokens, **_: logits[tokens])
        free = replace(given.select([0]), word_count=torch.tensor([0]))
        return {search.decode(decoder, free, [seed], **options)[0] for seed in range(20)}

    return write


def test_beams_find_a_likelier_text_than_greedy_choice(write_by_table):
    table = {
        None: {"Thai": 0.6, "Greek": 0.4},
        "Thai": {"food": 0.55, "pub": 0.45},
        "Greek": {"pub": 1.0},
        "food": {None: 1.0},
        "pub": {None: 1.0},
    }
    assert write_by_table(table) == {"Thai food"}
    assert write_by_table(table, beams=2) == {"Greek pub"}
    assert write_by_table(table, temperature=1.0) == {"Thai food", "Thai pub", "Greek pub"}


@pytest.mark.parametrize("options", [{"beams": 3}, {"temperature": 1.0}])
def test_a_text_ends_only_where_ending_is_the_first_choice(write_by_table, options):
    table = {
        None: {"Thai": 1.0},
        "Thai": {None: 0.45, "food": 0.55},
        "food": {None: 0.6, "pub": 0.4},
        "pub": {None: 1.0},
    }
    written = write_by_table(table, **options)
    assert "Thai food" in written
    assert "Thai" not in written


def test_beams_with_a_temperature_sample_the_start_and_search_the_end(decoder, given, monkeypatch):
    monkeypatch.setattr(search, "SEARCHED_WORDS", 4)
    monkeypatch.setattr(decoder.backbone, "detokenize", lambda ids: ids[2:])
    one = given.select([0])
    sampled, mixed, searched = (
        search.decode(decoder, one, [3], beams=beams, temperature=temperature)[0]
        for beams, temperature in [(1, 1.0), (4, 1.0), (4, 0.0)]
    )
    assert mixed[:4] == sampled[:4] != searched[:4]
    assert mixed != sampled


def test_special_tokens_are_never_chosen(decoder, backbone, given, monkeypatch):
    monkeypatch.setattr(backbone, "detokenize", lambda ids: ids[2:])
    favour(decoder, backbone.special_ids, 1000)
    for ids in search.decode(decoder, given, [0, 1], temperature=1.0):
        assert ids[-1] == backbone.end_id
        assert ids[:-1]
        assert not set(ids[:-1]) & set(backbone.special_ids)


def test_a_repeat_penalty_moves_on_from_a_used_word_and_rules_out_a_repeated_trigram(write_by_table, backbone):
    table = {None: {"a": 1}, "a": {"pub": 1}, "pub": {"is": 1}, "is": {"a": 0.7, "good": 0.3}, "good": {None: 1}}
    costs = torch.ones(backbone.vocabulary_size)
    assert "good" not in write_by_table(table).pop()
    assert write_by_table(table, repeat_costs=costs) == {"a pub is good"}
    assert write_by_table({None: {"a": 1}, "a": {None: 0.6, "pub": 0.4}, "pub": {None: 1}}, repeat_costs=costs) == {"a"}
    table["pub"] = {"is": 0.9, "good": 0.1}
    assert write_by_table(table, repeat_costs=costs / 10) == {"a pub is a pub good"}


class OnMPS(torch.Tensor):
    """Until it is moved to the CPU, it has no `pinv`."""

    @classmethod
    def __torch_function__(cls, function, types, args=(), kwargs=None):
        assert function is not torch.linalg.pinv
        result = super().__torch_function__(function, types, args, kwargs)
        return result.as_subclass(torch.Tensor) if function is torch.Tensor.cpu else result


@torch.no_grad()
def test_the_wording_is_fitted_on_a_device_with_no_pinv():
    reader, generator = LatentReader(CodecConfig(wording_width=4, width=32), 8, 1), torch.Generator().manual_seed(0)
    wording = torch.randn(50, 4, generator=generator)
    states = wording @ torch.randn(4, 8, generator=generator) + 1
    reader.fit_wording(wording.as_subclass(OnMPS), states.as_subclass(OnMPS))
    torch.testing.assert_close(reader.read_wording(wording), states, atol=1e-4, rtol=0)
