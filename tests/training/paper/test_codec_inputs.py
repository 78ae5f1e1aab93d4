from pathlib import Path

import pytest
import torch

from promptdiffusion.data.corpus import LabelledText
from promptdiffusion.metrics.tagger import Tagger
from promptdiffusion.paper.codec import Codec
from promptdiffusion.paper.config import CodecConfig
from promptdiffusion.training.paper import codec_inputs, encoded_corpus
from promptdiffusion.training.paper.codec_inputs import CodecInputs
from promptdiffusion.training.paper.encoded_corpus import by_corpus, encode_corpus

ROWS = 200


@pytest.fixture
def codec(backbone):
    torch.manual_seed(0)
    return Codec(CodecConfig(plan_vectors=2, latent_width=8, width=32), backbone)


@pytest.fixture
def encoded(backbone, tagger_folder, tmp_path):
    def encode(text, **stated):
        source = LabelledText(text, stated, stated, domain="restaurants")
        return encode_corpus([source], backbone, Tagger(tagger_folder), tmp_path)[0]

    return encode


def blurred(inputs, text):
    _, plan, skeleton = inputs.encode([text] * ROWS)
    return inputs.blur([text] * ROWS, plan, skeleton, torch.Generator().manual_seed(0))


def test_a_skeleton_comes_with_its_exact_count_and_a_length_is_off_by_one_at_most(codec, encoded):
    text = encoded("Marlow serves Thai food.", food="Thai")
    given = blurred(CodecInputs(codec, [text]), text)
    has_skeleton = given.skeleton.flatten(1).any(1)
    assert set(given.word_count[has_skeleton].tolist()) == {5}
    assert set(given.word_count[~has_skeleton].tolist()) == {0, 4, 5, 6}
    assert not given.skeleton.requires_grad


def test_only_a_controlled_text_gets_another_plan_and_that_plan_keeps_its_facts(codec, encoded, monkeypatch):
    monkeypatch.setattr(codec_inputs, "PLAN_LOG_SNR", (40.0, 40.0))
    own, sibling, fuller, stranger = texts = [
        encoded("Marlow serves Thai food.", food="Thai"),
        encoded("By the pub, Thai food.", food="Thai"),
        encoded("Marlow is a pub with Thai food by the park.", food="Thai", area="park"),
        encoded("Quince is a pub with Greek food by the park.", food="Greek", area="park"),
    ]
    inputs = CodecInputs(codec, texts, overfull_share=0.3)
    given, plans = blurred(inputs, own), inputs.encode([own, sibling, fuller, stranger])[1]
    source = torch.cdist(given.plan.flatten(1), plans.flatten(1)).argmin(1)
    assert set(source[given.word_count == 0].tolist()) == {0}
    assert set(source[given.word_count > 0].tolist()) == {0, 1, 2}


@pytest.mark.skipif(not Path("/dev/fd").is_dir(), reason="open files cannot be listed")
def test_mapped_shards_hold_no_file_open(backbone, tmp_path, monkeypatch):
    monkeypatch.setattr(encoded_corpus, "SHARD_TEXTS", 1)
    texts, before = [f"Pub {number}." for number in range(20)], len([*Path("/dev/fd").iterdir()])
    encoded = encode_corpus([LabelledText(text, {}, {}) for text in texts], backbone, None, tmp_path)
    assert len([*tmp_path.iterdir()]) == 20
    assert len([*Path("/dev/fd").iterdir()]) <= before
    assert [text.ids for text in encoded] == backbone.tokenize(texts)


def test_a_domain_of_no_known_corpus_is_kept(backbone, tmp_path):
    texts = [LabelledText("A pub.", {}, {}, domain=domain) for domain in ("poems", "news", "poems", "")]
    corpora = by_corpus(encode_corpus(texts, backbone, None, tmp_path))
    assert [(name, len(own)) for name, own in corpora.items()] == [("ag_news", 1), ("table", 1), ("poems", 2)]
