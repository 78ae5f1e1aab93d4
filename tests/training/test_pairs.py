"""Training on pairs and on records, with a tiny model."""

import pandas
import pytest

from promptdiffusion import PromptDiffusion, PromptDiffusionError, train
from promptdiffusion.training import table_job
from promptdiffusion.training.table import OWN_EDIT
from promptdiffusion.writing.writer import Writer

THINGS = ["mug", "pot", "cup", "pan", "jar", "lid", "box", "bag", "hat", "pen", "map", "fan"]
FRAME = pandas.DataFrame(
    {
        "draft": [f"Imogen Achterberg got a {thing}." for thing in THINGS],
        "item": THINGS,
        "final": [f"A {thing} went to Imogen Achterberg." for thing in THINGS],
    }
)


@pytest.fixture
def trained(tmp_path, tiny_folder, monkeypatch):
    """Trains, and gives the model and the mixture that it learned from."""
    jobs, job = [], table_job.Start.job
    monkeypatch.setattr(table_job.Start, "job", lambda *given: jobs.append(job(*given)) or jobs[-1])

    def run(**columns):
        folder = train(FRAME, out=tmp_path / "model", text_column="final", start_from=tiny_folder, steps=2, **columns)
        return PromptDiffusion.from_pretrained(folder), jobs[0].mixture.sources

    return run


def test_pairs_are_learned_without_their_names_and_become_the_plain_edit(trained, monkeypatch):
    model, sources = trained(source_column="draft")
    for group in sources["table"].train:
        name, thing = group.controls["edit"].removesuffix(".").split(" got a ")
        assert (group.texts, group.controls["prompt"]) == ([f"A {thing} went to {name}."], OWN_EDIT)
        assert not {"Imogen", "Achterberg"} & {*name.split()}
    assert sources["table"].share / sum(source.share for source in sources.values()) == pytest.approx(0.75)

    def drafts(_, orders):
        return [["It costs 90.", "Tea." if own.brief.request.prompt == OWN_EDIT else "No."] for own in orders]

    monkeypatch.setattr(Writer, "alternatives", drafts)
    assert model.edit("We would like some tea.", seed=0)[0].text == "Tea."


def test_records_are_learned_as_facts(trained):
    _, sources = trained(field_columns=["item"])
    assert len(sources["table"].train) == 9
    assert all(f"A {group.controls['attributes']['item']} " in group.texts[0] for group in sources["table"].train)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"source_column": "draft", "field_columns": ["item"]}, "pairs or records"),
        ({"source_column": "draft", "label_columns": ["item"]}, "take no labels"),
        ({"source_column": "final"}, "holds the texts to learn"),
        ({"source_column": "first"}, "no column 'first'"),
    ],
)
def test_columns_that_make_no_task_are_refused(trained, tmp_path, columns, message):
    with pytest.raises(PromptDiffusionError, match=message):
        trained(**columns)
    assert not [*tmp_path.iterdir()]
