"""Rasa's YAML, fastText lines and JSON with spans or lists of labels, from file to file with a given new row."""

import json

import pandas
import pytest

from promptdiffusion import PromptDiffusionError
from promptdiffusion.augmentation.destination import Destination
from promptdiffusion.augmentation.growing import Row
from promptdiffusion.augmentation.labels import Source
from promptdiffusion.data.own_table import OwnTable, Reading, label_of

NLU = """\
version: "3.1"
# Kept by the garden team
nlu:
- intent: order
  examples: |
    - send [tulips](plant) to [NYC]{"entity": "city", "role": "goal", "value": "New York"}
    - one more pot please
- synonym: New York
  examples: |
    - NYC
- intent: cancel
  examples: |
    - stop my order
"""


def read(path, content=None):
    if content is not None:
        path.write_text(content, encoding="utf-8")
    return OwnTable.read(path, Reading())


def grow(own, out, text):
    """With one new row from the first, which holds the same values."""
    placed = [(text.index(entity.value), entity) for entity in own.entities.get(0, [])]
    new = Row(text, Source("", label_of(own.texts[0]), 0), sorted(placed, key=lambda pair: pair[0]), 0.9, 0)
    Destination(out, [], trains=False, resume=False, force=False).write(own, [new])
    return out.read_text(encoding="utf-8")


def lines(*objects):
    return "".join(json.dumps(own) + "\n" for own in objects)


def test_rasa_keeps_its_file_and_marks_the_new_entities(tmp_path):
    own = read(tmp_path / "nlu.yml", NLU)
    assert [(text.text, text.stated["intent"]) for text in own.texts.values()] == [
        ("send tulips to NYC", "order"),
        ("one more pot please", "order"),
        ("stop my order", "cancel"),
    ]
    written = grow(own, tmp_path / "more.yml", "NYC needs tulips")
    assert written.startswith(NLU)
    assert '[NYC]{"entity": "city", "role": "goal", "value": "New York"} needs [tulips](plant)' in written
    assert read(tmp_path / "more.yml").table.cells(3) == ["False"] * 3 + ["True"]


@pytest.mark.parametrize("suffix", [".csv", ".jsonl", ".parquet", ".xlsx"])
def test_entities_survive_in_a_table(tmp_path, suffix):
    own, out = read(tmp_path / "nlu.yml", NLU), tmp_path / f"more{suffix}"
    Destination(out, [], trains=False, resume=False, force=False).write(own, [])
    assert read(out).entities == own.entities
    assert [entity.slot for entity in own.entities[0]] == ["plant", "city goal"]


@pytest.mark.parametrize(
    ("column", "span", "moved"),
    [
        ("label", [5, 11, "plant"], [3, 9, "plant"]),
        ("spans", {"start": 5, "end": 11, "label": "plant", "id": 4}, {"start": 3, "end": 9, "label": "plant"}),
    ],
)
def test_new_spans_have_the_form_of_the_old(tmp_path, column, span, moved):
    rows = lines(
        {"text": "send tulips", "intent": "order", column: [span]}, {"text": "hi", "intent": "order", column: []}
    )
    new = json.loads(grow(read(tmp_path / "t.jsonl", rows), tmp_path / "o.jsonl", "🌷, tulips").splitlines()[-1])
    assert (new[column], new["intent"], new["source_row"], new["score"]) == ([moved], "order", 1, 0.9)


def test_several_labels_of_a_row_stay_together(tmp_path):
    fasttext = (
        "__label__order __label__urgent tulips now\nroses today __label__urgent __label__order\n__label__order pots\n"
    )
    own = read(tmp_path / "garden.txt", fasttext)
    assert [(text.text, text.stated["label"]) for text in own.texts.values()] == [
        ("tulips now", "order + urgent"),
        ("roses today", "order + urgent"),
        ("pots", "order"),
    ]
    assert grow(own, tmp_path / "o.txt", "quick").endswith("__label__order __label__urgent quick\n")
    assert json.loads(grow(own, tmp_path / "o.jsonl", "quick").splitlines()[-1])["label"] == ["order", "urgent"]
    assert read(tmp_path / "o.jsonl").counts[(("label", "order + urgent"),)] == 3


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("nlu.yml", "nlu: [\n", "is not YAML"),
        ("nlu.yml", "stories: []\n", "no list under 'nlu'"),
        ("nlu.yml", NLU.replace("- stop", "stop"), "line 13 is no example"),
        ("nlu.yml", NLU.replace('"entity"', "entity"), "line 6 does not give 'NYC' one entity"),
        ("t.jsonl", lines({"text": "tulips", "spans": [[0, 9, "plant"]]}), "line 1 has a span from 0 to 9"),
        ("t.jsonl", lines({"text": "tulips", "spans": [[0, 3, "a"], [2, 5, "b"]]}), "overlaps another"),
    ],
)
def test_a_bad_file_is_named_with_its_place(tmp_path, name, content, message):
    with pytest.raises(PromptDiffusionError, match=message):
        read(tmp_path / name, content)


def test_a_format_that_would_lose_the_entities_is_refused(tmp_path):
    with pytest.raises(PromptDiffusionError, match="cannot hold the entities"):
        grow(read(tmp_path / "nlu.yml", NLU), tmp_path / "o.train", "NYC needs tulips")
    assert [path.name for path in tmp_path.iterdir()] == ["nlu.yml"]


def test_lists_in_a_csv_are_read_as_pandas_writes_them(tmp_path):
    rows = [("fly to Leeds", ["book", "fly"], [(7, 12, "city")]), ("fly to York", ["book", "fly"], [(7, 11, "city")])]
    frame = pandas.DataFrame(rows, columns=["text", "intent", "entities"])
    frame.to_csv(tmp_path / "in.csv", index=False)
    saved, given = (OwnTable.read(source, Reading()) for source in (tmp_path / "in.csv", frame))
    assert [own.value for (own,) in saved.entities.values()] == ["Leeds", "York"]
    assert saved.counts == given.counts
