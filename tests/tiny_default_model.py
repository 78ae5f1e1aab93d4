"""The default form on tiny random backbones. They prove the wiring, offline, and say nothing of text quality."""

import pytest
import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import (
    BartConfig,
    BartForConditionalGeneration,
    PreTrainedTokenizerFast,
    T5Config,
    T5ForConditionalGeneration,
)

from promptdiffusion import PromptDiffusion, train
from promptdiffusion.data.corpora import written
from promptdiffusion.model.runtime import Runtime
from promptdiffusion.model.vocabulary import PLACEHOLDERS
from promptdiffusion.storage import open_model

RECIPE = """
base = "default"
embedder = "{embedder}"
steps = 6
rows = 4
[shape]
lora_rank = 2
reader_width = 16
denoiser_width = 32
denoiser_blocks = 1
max_tokens = 24
"""
KINDS = ("pos", "length", "edit", "record", "examples", "prompt", "plain")


@pytest.fixture(scope="session")
def tokenizer():
    """Like T5's, it cannot spell braces, emoji or most accents, and its last tokens are spare."""
    pieces = Tokenizer(models.BPE(unk_token="<unk>"))
    pieces.pre_tokenizer, pieces.decoder = pre_tokenizers.Metaspace(), decoders.Metaspace()
    texts = [group.texts[0] for group in written.material(None).records]
    texts = [text for text in texts if text.isascii() and not set(text) & set("{}<")] + ["= ; | _ ? !"]
    special = ["<pad>", "</s>", "<unk>"]
    pieces.train_from_iterator(texts, trainers.BpeTrainer(vocab_size=600, special_tokens=special, show_progress=False))
    pieces.add_special_tokens([f"<extra_id_{number}>" for number in range(PLACEHOLDERS)])
    return PreTrainedTokenizerFast(tokenizer_object=pieces, pad_token="<pad>", eos_token="</s>", unk_token="<unk>")


@pytest.fixture(scope="session")
def backbones(tmp_path_factory, tokenizer):
    shared = {"vocab_size": len(tokenizer), "d_model": 32, "decoder_start_token_id": 0}
    sides = {"layers": 1, "attention_heads": 2, "ffn_dim": 64}
    sides = {f"{side}_{key}": value for side in ("encoder", "decoder") for key, value in sides.items()}
    torch.manual_seed(0)
    networks = {
        "t5": T5ForConditionalGeneration(T5Config(**shared, d_kv=16, d_ff=64, num_layers=1, num_heads=2)),
        "bart": BartForConditionalGeneration(BartConfig(**shared, **sides, init_std=0.1, pad_token_id=0)),
    }
    folders = {name: tmp_path_factory.mktemp(name) for name in networks}
    for name, network in networks.items():
        network.save_pretrained(folders[name])
        tokenizer.save_pretrained(folders[name])
    return folders


@pytest.fixture(scope="session")
def tiny_options(tmp_path_factory, backbones, roberta_folder):
    """Only the corpus that is in the package, and no task that needs a tagger."""
    from promptdiffusion.training.recipe import Recipe

    left_out = {corpus: [*tasks] for corpus, tasks in Recipe.load().mix.items()} | {"written": ["prompt_pos"]}
    lines = [RECIPE.format(embedder=roberta_folder), "[mix]"]
    lines += [f"{corpus} = {{ {', '.join(f'{task} = 0' for task in own)} }}" for corpus, own in left_out.items()]
    lines += ["[defaults]", *(f"{kind} = {{ steps = 3, beams = 1, drafts = 1, plan_log_snr = 2 }}" for kind in KINDS)]
    recipe = tmp_path_factory.mktemp("recipe") / "tiny.toml"
    recipe.write_text("\n".join(lines))
    return {"recipe": recipe, "backbone": backbones["t5"], "device": "cpu", "precision": "fp32"}


@pytest.fixture(scope="session")
def tiny_folder(tmp_path_factory, tiny_options):
    return train(out=tmp_path_factory.mktemp("tiny") / "model", **tiny_options)


@pytest.fixture(scope="session")
def tiny(tiny_folder):
    return PromptDiffusion.from_pretrained(tiny_folder, device="cpu", precision="fp32")


@pytest.fixture(scope="session", params=["t5", "bart"])
def either_model(request, tiny_folder, backbones):
    """Every weight of ours is random, so that each part moves the output."""
    from promptdiffusion.training.corpus_job import untrained

    changes = {"backbone": str(backbones[request.param]), "backbone_fingerprint": ""}
    model = untrained(open_model(tiny_folder).config.model_copy(update=changes), Runtime.choose("cpu", "fp32"), 0)
    generator = torch.Generator().manual_seed(0)
    for weight in model.parameters():
        if weight.requires_grad:
            weight.data += 0.1 * torch.randn(weight.shape, generator=generator)
    return model
