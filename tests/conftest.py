"""A made-up corpus and tiny random models. They prove the wiring, offline, and say nothing of text quality."""

import csv
import itertools
import json
import re
import shutil

import pyarrow.parquet
import pytest
import spacy
import torch
from hypothesis import settings
from tokenizers import BertWordPieceTokenizer, ByteLevelBPETokenizer
from transformers import (
    BartConfig,
    BartModel,
    BertConfig,
    BertForMaskedLM,
    GPT2Config,
    GPT2LMHeadModel,
    RobertaConfig,
    RobertaForSequenceClassification,
)

from promptdiffusion import PromptDiffusion, train
from promptdiffusion.cli.main import main
from promptdiffusion.model.runtime import Runtime
from promptdiffusion.paper.backbone import Backbone

pytest_plugins = ["tiny_default_model"]

settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("seeded")
torch.set_num_threads(1)

NAMES, FOODS, AREAS = ("Marlow", "The Heron", "Café Nord", "Quince"), ("Thai", "Irish", "Greek"), ("harbour", "park")
TEMPLATES = (
    "{name} serves {food} food by the {area}.",
    "By the {area}, {name} is a pub with {food} food",
    "{name} is a pub. It serves {food} food by the {area}.",
    "{name} serves good food.",
)
TAGS = {"serves": "VERB", "is": "AUX", "a": "DET", "the": "DET", "by": "ADP", ".": "PUNCT", ",": "PUNCT"}
DESKS = ("Foreign", "-1", "1", "NA")
RECIPE = """
corpora = ["e2e"]
variants = 0.5
[codec]
plan_vectors = 3
gist_vectors = 1
latent_width = 8
wording_width = 8
width = 32
lora_rank = 4
max_tokens = 24
[denoiser]
width = 32
blocks = 1
[stages]
latent = { steps = 6, batch_tokens = 128 }
decoder = { steps = 6, batch_tokens = 128 }
denoiser = { steps = 6, batch_tokens = 64 }
[defaults]
plain = { steps = 3, temperature = 1.0 }
# These texts repeat their words by design, and a random BART's logits are too flat for a high temperature.
prose = { steps = 3, repeat_penalty = 0.0, temperature = 0.3 }
like = { repeat_penalty = 0.0, temperature = 0.3 }
domains.movies = { repeat_penalty = 0.0, temperature = 0.3 }
domains.news = { repeat_penalty = 0.0, temperature = 0.3 }
"""


def corpus_rows():
    return [
        (f"name[{name}], food[{food}], area[{area}]", template.format(name=name, food=food, area=area))
        for name, food, area, template in itertools.product(NAMES, FOODS, AREAS, TEMPLATES)
    ]


def reviews(roles):
    """Texts, each with the number of its class."""
    parts = itertools.product(roles, ("story", "music", "ending", "acting"), ("slow", "long", "short", "quiet", "loud"))
    return [
        (f"The {role} made a {pace} film with {word} {part}. It is {word}.<br /><br />See it", number)
        for role, part, pace in parts
        for number, word in enumerate(("awful", "lovely"))
    ]


def stories(days):
    subjects = (
        "A minister signed a treaty",
        "A striker won the match",
        "A bank raised its profit",
        "A robot found a comet",
    )
    places = ("Oslo", "Lima", "Cairo", "Perth", "Quito", "Accra", "Hanoi", "Turin")
    return [
        (f"{subject} in {place} on {day}.", number)
        for day, place in itertools.product(days, places)
        for number, subject in enumerate(subjects)
    ]


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PROMPTDIFFUSION_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def corpus_folder(tmp_path_factory):
    folder, rows = tmp_path_factory.mktemp("corpus"), corpus_rows()
    for name, part in {"trainset": rows, "devset": rows[:8], "testset_w_refs": rows[-12:]}.items():
        with (folder / f"{name}.csv").open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([("mr", "ref"), *part])
    (folder / "targets_semantic.jsonl").write_text('["name", ":", "The", "Heron"]\n["food", ":", "Thai"]\n')
    words = ["START", "Quince", "serves", "Thai", "food", "by", "the", "park", ".", "\n", "END"]
    (folder / "targets_pos.jsonl").write_text(json.dumps({"words_": words}) + "\n")
    return folder


@pytest.fixture(scope="session")
def data_folder(tmp_path_factory, corpus_folder):
    """All four corpora, each in its own folder."""
    folder = tmp_path_factory.mktemp("data")
    shutil.copytree(corpus_folder, folder / "e2e")
    for name in ("imdb", "ag_news", "banking77"):
        (folder / name).mkdir()
    splits = {
        "train": (("baker", "nurse"), ("Monday", "Tuesday", "Friday")),
        "test": (("pilot", "judge", "poet"), ("Sunday",)),
    }
    for split, (roles, days) in splits.items():
        texts, labels = zip(*reviews(roles), strict=True)
        pyarrow.parquet.write_table(
            pyarrow.table({"text": texts, "label": labels}), folder / "imdb" / f"{split}.parquet"
        )
        with (folder / "ag_news" / f"{split}.csv").open("w", newline="") as file:
            csv.writer(file).writerows((number + 1, "A title", f"LIMA (AP) - {text}") for text, number in stories(days))
        with (folder / "banking77" / f"{split}.csv").open("w", newline="") as file:
            csv.writer(file).writerows([("text", "category"), *stories(days)])
    return folder


def save_with_tokenizer(folder, special_tokens, build):
    tokenizer = ByteLevelBPETokenizer()
    texts = [text for _, text in corpus_rows()] + [
        text for text, _ in reviews(["baker", "nurse"]) + stories(["Monday"])
    ]
    tokenizer.train_from_iterator([" " + text for text in texts], 640, special_tokens=special_tokens)
    tokenizer.save(str(folder / "tokenizer.json"))
    torch.manual_seed(0)
    build(tokenizer.get_vocab_size()).save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="session")
def bart_folder(tmp_path_factory):
    shape = {"layers": 2, "attention_heads": 2, "ffn_dim": 64}
    sides = {f"{side}_{key}": value for side in ("encoder", "decoder") for key, value in shape.items()}
    return save_with_tokenizer(
        tmp_path_factory.mktemp("bart"),
        ["<s>", "<pad>", "</s>", "<unk>", "<mask>"],
        lambda size: BartModel(BartConfig(vocab_size=size, d_model=32, init_std=0.1, **sides)),
    )


@pytest.fixture(scope="session")
def gpt2_folder(tmp_path_factory):
    return save_with_tokenizer(
        tmp_path_factory.mktemp("gpt2"),
        ["<|endoftext|>"],
        lambda size: GPT2LMHeadModel(GPT2Config(vocab_size=size, n_embd=32, n_layer=1, n_head=2)),
    )


@pytest.fixture(scope="session")
def roberta_folder(tmp_path_factory):
    shape = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2}
    classes = {"id2label": {0: "NEGATIVE", 1: "POSITIVE"}}
    return save_with_tokenizer(
        tmp_path_factory.mktemp("roberta"),
        ["<s>", "<pad>", "</s>", "<unk>", "<mask>"],
        lambda size: RobertaForSequenceClassification(RobertaConfig(vocab_size=size, **shape, **classes)),
    )


@pytest.fixture(scope="session")
def bert_folder(tmp_path_factory):
    """Cased, as the real one is. Its tokenizer knows the words of the records, one of them in two pieces."""
    folder = tmp_path_factory.mktemp("bert")
    words = sorted({word for _, text in corpus_rows() for word in re.findall(r"\w+|\S", text)} - {"harbour"})
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "har", "##bour", *words]
    ids = {piece: id_ for id_, piece in enumerate(pieces)}
    BertWordPieceTokenizer(ids, lowercase=False).save(str(folder / "tokenizer.json"))
    (folder / "tokenizer_config.json").write_text('{"do_lower_case": false}')
    shape = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 1, "num_attention_heads": 2}
    torch.manual_seed(0)
    bert = BertForMaskedLM(BertConfig(vocab_size=len(pieces), **shape))
    bert.bert.embeddings.word_embeddings.weight.data *= 20  # as in a trained one, a word outweighs its place
    bert.save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="session")
def judge_flags(gpt2_folder, roberta_folder):
    roles = {"fluency": gpt2_folder} | dict.fromkeys(("sentiment", "similarity", "bertscore"), roberta_folder)
    return [f"--judge={role}={folder}" for role, folder in roles.items()] + ["--precision=fp32"]


@pytest.fixture(scope="session")
def tagger_folder(tmp_path_factory):
    pipeline, folder = spacy.blank("en"), tmp_path_factory.mktemp("tagger")
    ruler = pipeline.add_pipe("attribute_ruler")
    ruler.add([[{}]], {"POS": "NOUN"})
    for word, tag in TAGS.items():
        ruler.add([[{"LOWER": word}]], {"POS": tag})
    pipeline.to_disk(folder)
    return str(folder)


@pytest.fixture(scope="session")
def backbone(bart_folder):
    return Backbone(bart_folder, Runtime.choose("cpu", "fp32"))


@pytest.fixture(scope="session")
def training_options(tmp_path_factory, corpus_folder, bart_folder, tagger_folder):
    recipe = tmp_path_factory.mktemp("recipe") / "tiny.toml"
    recipe.write_text(RECIPE)
    folders = {"data_dir": corpus_folder, "backbone": bart_folder, "tagger": tagger_folder}
    return folders | {"recipe": recipe, "device": "cpu", "precision": "fp32"}


@pytest.fixture(scope="session")
def model_folder(tmp_path_factory, training_options):
    return train(out=tmp_path_factory.mktemp("trained") / "model", **training_options)


@pytest.fixture(scope="session")
def multitask_folder(tmp_path_factory, training_options, data_folder):
    """Trained on all three corpora, for long enough to learn their few patterns."""
    folder = tmp_path_factory.mktemp("multitask")
    recipe = RECIPE.replace('corpora = ["e2e"]', "placeholders = 0.5").replace(
        "steps = 6,", "steps = 400, learning_rate = 0.01,"
    )
    (folder / "recipe.toml").write_text(recipe.replace("width = 32\nblocks = 1", "width = 64\nblocks = 1"))
    return train(out=folder / "model", **training_options | {"recipe": folder / "recipe.toml", "data_dir": data_folder})


@pytest.fixture(scope="session")
def multitask(multitask_folder):
    return PromptDiffusion.from_pretrained(multitask_folder, device="cpu", precision="fp32")


@pytest.fixture(scope="session")
def pipeline(model_folder):
    return PromptDiffusion.from_pretrained(model_folder, device="cpu", precision="fp32")


@pytest.fixture
def cli(capfd):
    """Run the command line; returns its exit status, standard output and standard error."""

    def run(*arguments):
        capfd.readouterr()
        with pytest.raises(SystemExit) as stopped:
            main([str(argument) for argument in arguments])
        return (stopped.value.code, *capfd.readouterr())

    return run


@pytest.fixture(scope="session")
def table_file(tmp_path_factory):
    """Stories under labels that no model has seen, with a column that is neither text nor label."""
    path = tmp_path_factory.mktemp("table") / "stories.csv"
    rows = stories(("Monday", "Friday"))
    with path.open("w", newline="") as file:
        csv.writer(file).writerows(
            [("id", "text", "label")] + [(f"{row:03}", text, DESKS[n]) for row, (text, n) in enumerate(rows)]
        )
    return path


@pytest.fixture(scope="session")
def table_options(multitask_folder):
    return {"start_from": multitask_folder, "device": "cpu", "precision": "fp32"}
