import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from transformers import AutoTokenizer, BertConfig, BertModel, T5Config, T5ForConditionalGeneration

from promptdiffusion import PromptDiffusion, Request, Settings
from promptdiffusion.controls.control import Brief
from promptdiffusion.model.backbone import Attended, Nudges
from promptdiffusion.model.converted import cache, networks
from promptdiffusion.model.converted.graph import new_graph
from promptdiffusion.model.converted.running import ConvertedBackbone, ConvertedEmbedder, Session
from promptdiffusion.model.runtime import Runtime, is_out_of_memory
from promptdiffusion.storage import open_model, save_model
from promptdiffusion.training.corpus_job import untrained
from promptdiffusion.writing.writer import Writer

FAST, REFERENCE = Runtime.choose("cpu"), Runtime.choose("cpu", "fp32")
REQUESTS = [
    Request(prompt="Say hello."),
    Request(attributes={"name": "Zoë {x}", "city": "Oslo"}, length=9),
    Request(examples=["The tram is late again, and it is raining on the far side of the old town. " * 2, "No bus."]),
    Request(prompt="Say hello."),
]


def random_model(folder, tiny_folder, backbone, embedder):
    changes = {"backbone": str(backbone), "backbone_fingerprint": "", "embedder": str(embedder)}
    model = untrained(open_model(tiny_folder).config.model_copy(update=changes), REFERENCE, 0)
    generator = torch.Generator().manual_seed(0)
    for weight in model.parameters():
        if weight.requires_grad:
            weight.data += 0.1 * torch.randn(weight.shape, generator=generator)
    save_model(model, folder / "model")
    return open_model(folder / "model")


@pytest.fixture(scope="module", params=["relu", "gated-gelu"])
def folder(request, tmp_path_factory, tiny_folder, tokenizer, roberta_folder):
    """The prompts are longer than this T5 tells distances apart, and its heads do not add up to its width."""
    root, shared = tmp_path_factory.mktemp("converted"), {"num_layers": 2, "num_heads": 3, "d_kv": 8, "d_ff": 48}
    shared |= {"relative_attention_max_distance": 12, "relative_attention_num_buckets": 8, "decoder_start_token_id": 0}
    words, is_tied = AutoTokenizer.from_pretrained(roberta_folder), request.param == "relu"
    torch.manual_seed(0)
    t5 = T5Config(
        vocab_size=len(tokenizer), d_model=32, feed_forward_proj=request.param, tie_word_embeddings=is_tied, **shared
    )
    sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 48}
    bert = BertModel(BertConfig(vocab_size=len(words), **sizes))
    parts = {"t5": (T5ForConditionalGeneration(t5), tokenizer), "bert": (bert, words)}
    for name, (network, own) in parts.items():
        for weight in network.parameters():
            weight.data += 0.1 * torch.randn_like(weight)  # or every norm and bias would be alike
        network.save_pretrained(root / name)
        own.save_pretrained(root / name)
    return random_model(root, tiny_folder, root / "t5", root / "bert")


@pytest.fixture(autouse=True)
def conversions(tmp_path, monkeypatch):
    monkeypatch.setenv("PROMPTDIFFUSION_CACHE", str(tmp_path / "cache"))
    return lambda: sorted(tmp_path.glob("cache/converted/*/"))


def texts_of(model, **settings):
    return Writer(model.for_generation(), Settings(repeat_penalty=20, **settings)).write(REQUESTS, [1, 2, 3, 4])


@pytest.mark.parametrize("settings", [{"beams": 1, "temperature": 0.7}, {"beams": 3}])
def test_it_writes_what_the_reference_does_in_any_batch(folder, settings):
    fast, expected = folder.load_to_write(FAST), texts_of(folder.load_to_write(REFERENCE), **settings)
    assert isinstance(fast.backbone, ConvertedBackbone)
    assert isinstance(fast.planner.embedder, ConvertedEmbedder)
    assert texts_of(fast, **settings) == texts_of(fast, batch_size=1, **settings) == expected
    assert len(set(expected)) > 2


def test_it_scores_as_the_reference_does(folder):
    texts = ["The tram is late. It rains.", "The tram is late.", "No.", "The tram is late."]
    briefs = [Brief.of(request, {}) for request in REQUESTS[:1] * 3 + REQUESTS[1:2]]

    def scores(model):
        writer = Writer(model.for_generation(), Settings())
        alone = [writer.surprise([text], [brief])[0] for text, brief in zip(texts, briefs, strict=True)]
        assert writer.surprise(texts, briefs) == pytest.approx(alone, rel=1e-4)
        return [*alone, *model.answer_losses("Is it late?", texts), *writer.encode(texts).flatten().tolist()]

    assert scores(folder.load_to_write(FAST)) == pytest.approx(scores(folder.load(REFERENCE)), rel=1e-4, abs=1e-5)


def test_a_text_of_no_tokens_has_no_state(folder):
    assert not folder.load_to_write(FAST).planner.embedder.summed_states([[], [5]])[0].any()


def test_rows_can_leave_and_be_repeated(folder):
    def logits(backbone):
        torch.manual_seed(0)
        mask = torch.arange(6) < torch.tensor([6, 2, 4, 5])[:, None]
        decoding, found = backbone.begin(Attended(torch.randn(4, 2, 32), torch.randn(4, 6, 32), mask)), []
        for rows, parents in ((4, [0, 1, 1, 3, 3, 3]), (6, [5, 2, 3]), (3, [1]), (1, [0])):
            nudges = Nudges(torch.randn(rows, 1, 32), torch.randn(2, 32), torch.randn(rows, 1, 32))
            found.append(decoding.step(torch.randint(50, (rows, 1)), nudges).logits)
            decoding.keep(parents)
        return torch.cat(found)

    with torch.no_grad():
        fast, reference = folder.load_to_write(FAST), folder.load(REFERENCE)
        torch.testing.assert_close(logits(fast.backbone), logits(reference.backbone), atol=1e-3, rtol=1e-3)


def test_a_converted_model_saves_whole(folder, tmp_path):
    PromptDiffusion.from_pretrained(folder.path, device="cpu").save_pretrained(tmp_path / "copy")
    assert open_model(tmp_path / "copy").weights_sha256 == folder.weights_sha256


def test_other_kinds_of_network_stay_under_transformers(tmp_path, tiny_folder, backbones, roberta_folder):
    on_bart = random_model(tmp_path, tiny_folder, backbones["bart"], roberta_folder)
    assert texts_of(on_bart.load_to_write(FAST)) == texts_of(on_bart.load(FAST))
    on_roberta = open_model(tiny_folder)
    assert isinstance((fast := on_roberta.load_to_write(FAST)).backbone, ConvertedBackbone)
    assert texts_of(fast) == texts_of(on_roberta.load(REFERENCE))


def test_two_loads_at_once_convert_once(tiny_folder, monkeypatch):
    calls, write = [], networks.write_t5
    monkeypatch.setattr(networks, "write_t5", lambda *given: calls.append(write(*given)))
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(open_model(tiny_folder).load_to_write, [FAST, FAST])
    assert (len(calls), texts_of(first)) == (1, texts_of(second))


@pytest.mark.parametrize("damage", ["killed", "cut short", "deleted"])
def test_a_damaged_conversion_is_made_again(tiny_folder, conversions, damage):
    expected = texts_of(open_model(tiny_folder).load_to_write(FAST))
    (made,) = conversions()
    (made / "decoder.weights").write_bytes(b"half")
    if damage != "cut short":
        (made / (cache.RECORD if damage == "killed" else "decoder.weights")).unlink()
    assert texts_of(open_model(tiny_folder).load_to_write(FAST)) == expected


def test_the_cache_keeps_the_models_that_were_used_last(tiny_folder, conversions, monkeypatch):
    monkeypatch.setattr(cache, "KEPT_MODELS", 2)
    opened, seen = open_model(tiny_folder), {}
    for weights in "abac":
        cache.converted(weights, opened.config.backbone, opened.config.embedder, FAST, lambda: opened.load(REFERENCE))
        seen.setdefault(weights, next(iter(set(conversions()) - set(seen.values())), None))
    assert conversions() == sorted([seen["a"], seen["c"]])


def test_a_graph_that_will_not_open_costs_one_slow_run(tiny_folder, conversions):
    opened = open_model(tiny_folder)
    expected = texts_of(opened.load_to_write(FAST))
    graph = conversions()[0] / "decoder.onnx"
    graph.write_bytes(b"x" * graph.stat().st_size)
    assert texts_of(opened.load_to_write(FAST)) == expected
    assert isinstance(opened.load_to_write(FAST).backbone, ConvertedBackbone)


def test_other_folders_in_the_cache_are_left_alone(tiny_folder, tmp_path):
    (theirs := tmp_path / "cache" / "converted" / "scans").mkdir(parents=True)
    open_model(tiny_folder).load_to_write(FAST)
    assert theirs.is_dir()


def test_a_changed_backbone_is_converted_again(tiny_folder, backbones, tmp_path, conversions):
    copy = shutil.copytree(backbones["t5"], tmp_path / "t5")
    before = texts_of(open_model(tiny_folder).load_to_write(FAST, str(copy)))
    network = T5ForConditionalGeneration.from_pretrained(backbones["t5"])
    network.decoder.final_layer_norm.weight.data.neg_()
    network.save_pretrained(copy)
    assert texts_of(open_model(tiny_folder).load_to_write(FAST, str(copy))) != before


def test_a_callers_autocast_does_not_reach_the_cache(tiny_folder, conversions):
    def weights():
        open_model(tiny_folder).load_to_write(FAST)
        return (conversions()[0] / "decoder.weights").read_bytes()

    exact = weights()
    shutil.rmtree(conversions()[0])
    with torch.autocast("cpu"):
        assert weights() == exact


def test_it_still_writes_where_the_cache_cannot_be_made(tiny_folder, tmp_path, capsys):
    (tmp_path / "cache").write_text("a file in the way")
    opened = open_model(tiny_folder)
    assert texts_of(opened.load_to_write(FAST)) == texts_of(opened.load(FAST))
    assert "PROMPTDIFFUSION_CACHE" in capsys.readouterr().err


def test_a_want_of_memory_is_known_for_what_it_is(tmp_path):
    with new_graph(tmp_path, "huge") as graph:
        graph.output(graph.ConstantOfShape(graph.input("shape", int, [1])))
    with pytest.raises((RuntimeError, MemoryError)) as raised:
        Session(tmp_path / "huge.onnx")(shape=[2**55])
    assert is_out_of_memory(raised.value)


@pytest.mark.parametrize("folder", ["relu"], indirect=True)
def test_a_later_start_needs_no_slow_library_and_sends_no_telemetry(folder):
    folder.load_to_write(FAST)
    script = (
        "import atexit, json, os, sys; from promptdiffusion.cli.main import main;"
        "atexit.register(lambda: print(json.dumps([os.environ['ORT_DISABLE_TELEMETRY'], *sys.modules])));"
        f"main(['generate', '--model', {str(folder.path)!r}, '--device=cpu', '--no-verify', 'Say hello.'])"
    )
    settings = {name: value for name, value in os.environ.items() if name != "ORT_DISABLE_TELEMETRY"}
    printed = subprocess.run([sys.executable, "-c", script], check=True, capture_output=True, env=settings).stdout
    is_silent, *modules = json.loads(printed.splitlines()[-1])
    assert is_silent == "1"
    assert {"onnxruntime", "onnx", "transformers", "peft", "sklearn", "accelerate"} & {*modules} == {"onnxruntime"}
