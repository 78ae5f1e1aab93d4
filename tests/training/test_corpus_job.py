from random import Random

import pytest
import safetensors.torch

from promptdiffusion import PromptDiffusion, PromptDiffusionError, Settings, train
from promptdiffusion.controls import faults_of
from promptdiffusion.data.corpora import written
from promptdiffusion.training import loop
from promptdiffusion.training.mixture import Mixture
from promptdiffusion.training.objective import WritingObjective
from promptdiffusion.training.recipe import Recipe

TASKS = {"records": 1, "change_fact": 1, "keywords": 1, "examples": 1}


@pytest.fixture(scope="module")
def mixture():
    return Mixture.of({"written": written.material(None)}, {"written": TASKS}, Recipe.load().classes, 0, "")


def weights(folder):
    return (folder / "model.safetensors").read_bytes()


def test_training_rows_meet_their_own_requests(mixture):
    rows = [mixture[number] for number in range(300)]
    wrong = [row for row in rows if any(fault.is_miss for fault in faults_of(row.text, row.brief))]
    assert len(wrong) <= 6  # a changed fact can take several of the source's exact strings with it
    assert mixture[7] == rows[7]


def test_swapped_values_keep_the_model_from_recalling_records(mixture):
    source = mixture.sources["written.records"]
    group = next(group for group in source.train if "Mateo Quispe" in group.texts[0])
    assert len({mixture._example(source, group, Random(seed)).text for seed in range(20)}) > 2 * len(group.texts)


def test_the_loss_reaches_all_our_weights_and_none_of_the_backbones(either_model, mixture):
    WritingObjective(either_model, mixture, 16, 0.0, 0)(0).backward()
    moved = {name for name, weight in either_model.named_parameters() if weight.grad is not None and weight.grad.any()}
    either_model.zero_grad()
    assert moved == {name for name in either_model.own_state() if not name.startswith("planner.")}


def test_an_interrupted_run_ends_where_an_unbroken_one_does(tiny_folder, tiny_options, tmp_path, monkeypatch):
    forward = WritingObjective.forward

    def interrupted(self, step):
        if step == 4:
            raise KeyboardInterrupt
        return forward(self, step)

    with monkeypatch.context() as patch:
        patch.setattr(loop, "SECONDS_BETWEEN_CHECKPOINTS", 0)
        patch.setattr(WritingObjective, "forward", interrupted)
        with pytest.raises(KeyboardInterrupt):
            train(out=tmp_path / "model", **tiny_options)
    assert weights(train(out=tmp_path / "model", resume=True, **tiny_options)) == weights(tiny_folder)


def test_training_goes_on_from_a_finished_model(tiny_folder, tiny_options, tmp_path):
    folder = train(out=tmp_path / "model", start_from=tiny_folder, steps=1, seed=1, **tiny_options)
    before, after = (safetensors.torch.load(weights(own))["decoder.to_tokens.weight"] for own in (tiny_folder, folder))
    assert 0 < (after - before).abs().max() < 0.002  # one step of Adam moves a weight by its rate


def test_a_table_teaches_its_labels_and_leaves_the_plans_as_they_were(tiny_folder, table_file, tmp_path):
    folder = train(table_file, out=tmp_path / "model", start_from=tiny_folder, steps=5, device="cpu", precision="fp32")
    model = PromptDiffusion.from_pretrained(folder, device="cpu", precision="fp32")
    assert model.fields["label"] == ("-1", "1", "Foreign", "NA")
    (result,) = model.generate({"attributes": {"Label": "foreign"}}, settings=Settings(verify=False))
    assert result.request.attributes == {"label": "Foreign"}
    with pytest.raises(PromptDiffusionError, match="'Foreign'"):
        model.generate({"attributes": {"label": "Foreing"}})
    before, after = (safetensors.torch.load(weights(own)) for own in (tiny_folder, folder))
    assert after["planner.axes"].equal(before["planner.axes"])
    assert not after["decoder.to_tokens.weight"].equal(before["decoder.to_tokens.weight"])


def test_a_recipe_names_its_slips(tmp_path):
    (tmp_path / "own.toml").write_text('base = "default"\n[mix]\nwritten = { recrods = 1 }')
    with pytest.raises(PromptDiffusionError, match="did you mean 'records'"):
        Recipe.load(tmp_path / "own.toml")
