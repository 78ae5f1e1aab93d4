from pathlib import Path

import pytest
import torch
from huggingface_hub.errors import EntryNotFoundError
from torch.nn.utils.rnn import pad_sequence

from promptdiffusion import PromptDiffusionError
from promptdiffusion.model.runtime import Runtime
from promptdiffusion.paper.backbone import Backbone
from promptdiffusion.paper.codec import Codec, LatentEncoder
from promptdiffusion.paper.config import CodecConfig, DenoiserConfig
from promptdiffusion.paper.denoiser import TransformerDenoiser
from promptdiffusion.paper.projections import Projection
from promptdiffusion.paper.prompt import Prompt
from promptdiffusion.paper.prompt_encoder import PromptEncoder

CODEC = CodecConfig(plan_vectors=2, gist_vectors=1, latent_width=8, width=32, max_tokens=24)


@pytest.mark.parametrize(("text", "words"), [("Marlow serves food.", 4), ("A family-run pub, 5 stars!", 9)])
def test_words_are_counted_from_tokens(backbone, text, words):
    assert backbone.words_so_far(backbone.pad(backbone.tokenize([text, "a " * 40])))[0, -1] == words


def test_markers_in_a_users_text_are_plain_text(backbone):
    text = "a <mask> b </s> <s> <pad>"
    (ids,) = backbone.tokenize([text])
    assert not set(ids) & set(backbone.special_ids)
    assert backbone.detokenize(ids) == text


def test_a_latent_does_not_depend_on_its_batch(backbone):
    encoder = LatentEncoder(CODEC, backbone)

    def latent(texts):
        ids = backbone.tokenize(texts)
        inputs = pad_sequence(backbone.encode(ids), batch_first=True), backbone.pad(ids)
        return torch.cat([encoder.plan(*inputs), encoder.skeleton(*inputs)], 1)[0]

    alone, padded = latent(["Quince is a pub."]), latent(["Quince is a pub.", "Marlow serves Thai food by the park."])
    torch.testing.assert_close(padded[:7], alone, atol=1e-4, rtol=0)
    torch.testing.assert_close(alone.square().mean(-1), torch.ones(7), atol=1e-2, rtol=0)
    assert not padded[7:].any()


@pytest.mark.parametrize("joined", [False, True])
def test_the_denoiser_reads_all_of_its_prompt_and_none_of_its_padding(backbone, joined):
    torch.manual_seed(0)
    denoiser = TransformerDenoiser(DenoiserConfig(width=32, blocks=2), CODEC, backbone.width)
    for weight in denoiser.parameters():
        torch.nn.init.normal_(weight, std=0.2)
    encoder, z_t = PromptEncoder(Codec(CODEC, backbone), joined=joined), torch.randn(2, 5, 8)

    def first_plan(prompts, sizes):
        mask = torch.arange(max(sizes)) < torch.tensor(sizes)[:, None]
        bound = denoiser.bind(encoder(prompts), mask)
        return bound(z_t[: len(sizes), : max(sizes)], torch.zeros(len(sizes)))[0, :2]

    short, long = Prompt(("food: Thai",)), Prompt(("a: b", "c: d"), ("An example.",), ("DET", "NOUN", "X"), 3, "A pub.")
    torch.testing.assert_close(first_plan([short, long], [2, 5]), first_plan([short], [2]), atol=1e-4, rtol=0)
    for part in vars(long):
        without = Prompt(**vars(long) | {part: getattr(Prompt(), part)})
        assert not torch.allclose(first_plan([without], [5]), first_plan([long], [5]), atol=1e-4), part


def test_a_projection_keeps_the_main_components_and_spreads_them_evenly():
    rows = (
        torch.randn(4000, 6, generator=torch.Generator().manual_seed(0)) * torch.tensor([0.01, 4, 0.01, 1, 1, 0.01]) + 7
    )
    projection = Projection(6, 3)
    projection.fit(rows)
    assert projection.matrix[[0, 2, 5]].abs().max() < 0.01
    assert projection(rows).mean(0).abs().max() < 1e-3
    assert torch.linalg.eigvalsh(projection(rows).T.cov()).tolist() == pytest.approx([1, 1, 4], rel=0.05)


def test_no_network_on_first_use(monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(PromptDiffusionError, match=r"cannot be downloaded.*connect to the network"):
        Backbone("promptdiffusion-tests/not-cached", Runtime.choose("cpu"))


def test_first_use_asks_for_files_by_name_and_does_without_absent_ones(monkeypatch, bart_folder):
    asked = []

    def download(_name, file):
        asked.append(file)
        if not Path(bart_folder, file).exists():
            raise EntryNotFoundError(file)
        return str(Path(bart_folder, file))

    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("promptdiffusion.model.pretrained.hf_hub_download", download)
    Backbone("promptdiffusion-tests/not-cached", Runtime.choose("cpu"))
    assert "vocab.txt" in asked
    assert asked[-1] == "model.safetensors"


def test_a_backbone_of_another_kind_is_refused(gpt2_folder):
    with pytest.raises(PromptDiffusionError, match="Cannot load a pretrained model"):
        Backbone(gpt2_folder, Runtime.choose("cpu"))
