import csv
import json

import openpyxl
import pytest
import torch

from promptdiffusion import PromptDiffusion, PromptDiffusionError, Settings, UnmetRequestError
from promptdiffusion.writing.writer import Writer

UNCHECKED = Settings(verify=False)


@pytest.fixture
def listing(monkeypatch):
    """A writer that lists the facts, and cannot leave a name out of a text about a ghost."""

    def alternatives(self, orders):
        values = [", ".join(order.brief.facts.values()) for order in orders]
        return [[f"{own} by Hamlet." if "ghost" in own else f"{own}."] for own in values]

    monkeypatch.setattr(Writer, "alternatives", alternatives)


def test_a_result_can_be_repeated_though_no_seed_was_given(tiny):
    sampled = Settings(verify=False, temperature=5)  # so that no seed gives one text three times
    first = tiny.generate("Say hello.", n=3, settings=sampled)
    assert tiny.generate(first[0].request, n=3, seed=first[0].run_seed, settings=sampled) == first
    assert len({result.text for result in first}) > 1


def test_a_stream_writes_only_what_is_taken_from_it(tiny, monkeypatch):
    sizes, write = [], Writer.alternatives
    monkeypatch.setattr(Writer, "alternatives", lambda self, own: sizes.append(len(own)) or write(self, own))
    stream = tiny.stream("Say hello.", n=1000, seed=0, settings=Settings(verify=False, batch_size=2))
    assert [next(stream).index for _ in range(3)] == [0, 1, 2]
    assert sum(sizes) == 4


def test_plans_go_out_and_come_back(tiny):
    plans = tiny.encode(["A pub by the park.", "A robot found a comet.", "A pub by the park."])
    texts = tiny.decode(plans)
    assert plans.shape == (3, 1, 32)
    assert texts[0] == texts[2] != texts[1]
    with pytest.raises(PromptDiffusionError, match="finite tensor"):
        tiny.decode(plans[..., :5])


@pytest.mark.parametrize(
    ("sampler", "message"),
    [
        (lambda denoiser, levels, noise: noise() * torch.nan, "NaN"),
        (lambda denoiser, levels, noise: noise()[0], "shape"),
    ],
)
def test_a_broken_sampler_gets_a_clear_error(tiny, sampler, message):
    with pytest.raises(PromptDiffusionError, match=message):
        tiny.generate("Say hello.", settings=Settings(sampler=sampler))


@pytest.mark.parametrize("steering", [{"weights": {"colour": 4}}, {"avoid": {"colour": "blue"}}])
def test_weights_and_avoided_values_move_the_plan(tiny, steering):
    plans = []

    def sampler(denoiser, levels, noise):
        plans.append(denoiser(noise(), torch.zeros(1)))
        return plans[-1]

    for request in ({}, {}, steering):
        tiny.generate(
            {"attributes": {"colour": "red"}} | request, seed=0, settings=Settings(sampler=sampler, verify=False)
        )
    assert plans[0].equal(plans[1])
    assert not plans[0].allclose(plans[2])


def test_a_saved_copy_writes_the_same(tiny, tmp_path):
    tiny.save_pretrained(tmp_path)
    copy = PromptDiffusion.from_pretrained(tmp_path, device="cpu", precision="fp32")
    assert copy.generate("Hi.", n=2, seed=0, settings=UNCHECKED) == tiny.generate(
        "Hi.", n=2, seed=0, settings=UNCHECKED
    )


def test_another_backbone_is_refused(tiny_folder, backbones):
    with pytest.raises(PromptDiffusionError, match="do not fit"):
        PromptDiffusion.from_pretrained(tiny_folder, backbone=backbones["bart"])


def test_an_unmet_request_is_an_error_that_holds_the_other_texts(tiny, listing):
    with pytest.raises(UnmetRequestError, match=r"Request 1: .*adds Hamlet") as raised:
        tiny.generate([{"attributes": {"kind": "ghost"}}, {"attributes": {"kind": "king"}}])
    assert [result.text for result in raised.value.results] == ["king."]


def test_a_batch_writes_the_others_and_fails(cli, tiny_folder, listing, tmp_path):
    requests = tmp_path / "requests.jsonl"
    requests.write_text("".join(json.dumps({"attributes": {"kind": kind}}) + "\n" for kind in ("ghost", "king")))
    status, out, err = cli("generate", "--model", tiny_folder, "--requests", requests, "--seed", 0)
    assert (status, out.strip()) == (1, "king.")
    assert "line 1" in err and "adds Hamlet" in err


def test_records_keep_their_columns_and_a_text_stays_text(cli, tiny_folder, listing, tmp_path):
    table = tmp_path / "stock.csv"
    table.write_text("sku;item;size\n007;=mug;\n008;Łyżka;12 cm\n", encoding="utf-8")
    flags = ["generate", "--model", tiny_folder, "--records", table, "--column", "item", "--column", "size"]
    assert [cli(*flags, "--out", tmp_path / name)[0] for name in ("out.csv", "out.xlsx")] == [0, 0]
    content = (tmp_path / "out.csv").read_text(encoding="utf-8-sig")
    rows = list(csv.DictReader(content.splitlines(), delimiter=content[3]))
    assert [(row["sku"], row["text"]) for row in rows] == [("007", "'=mug."), ("008", "Łyżka, 12 cm.")]
    cell = openpyxl.load_workbook(tmp_path / "out.xlsx").active["D2"]
    assert (cell.value, cell.data_type) == ("=mug.", "s")
    assert "--force" in cli(*flags, "--out", tmp_path / "out.csv")[2]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["out.csv", "out.xlsx", "stock.csv"]
