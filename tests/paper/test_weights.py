"""The paper's model with the real BART, which is downloaded on first use."""

import re

import pytest

from promptdiffusion import PromptDiffusion, Settings
from promptdiffusion.metrics.matching import ends_sentence, states_value
from promptdiffusion.paper.writer import PaperWriter
from promptdiffusion.storage import PAPER_MODEL, PaperFolder
from promptdiffusion.training.paper.recipes import load_recipe


@pytest.fixture(scope="module")
def paper():
    return PromptDiffusion.from_pretrained(PAPER_MODEL)


def obeys(result):
    return all(states_value(result.text, value) for value in result.request.attributes.values())


def test_it_is_small_and_matches_its_recipe():
    assert sum(file.stat().st_size for file in PAPER_MODEL.iterdir()) <= 25_000_000
    config, recipe = PaperFolder.open().config, load_recipe("multitask")
    assert (config.codec, config.denoiser, config.defaults) == (recipe.codec, recipe.denoiser, recipe.defaults)
    for name, stage in recipe.stages:
        assert stage.model_dump(exclude_defaults=True).items() <= config.training["stages"][name].items()


def test_it_obeys_attributes_and_only_through_the_denoiser(paper):
    requests = [{"attributes": {"name": name}} for name in paper.fields["name"][:20]]
    results = paper.generate(requests, seed=0)
    assert sum(obeys(result) and ends_sentence(result.text) for result in results) >= 19
    assert sum(map(obeys, paper.generate(requests, seed=0, settings=Settings(guidance=0)))) <= 4


def test_it_obeys_a_length_beside_an_attribute(paper):
    results = paper.generate([{"attributes": {"food": "French"}, "length": n} for n in range(10, 40, 3)], seed=0)
    assert sum(map(obeys, results)) >= 9
    for result in results:
        words = result.text.replace(",", " ,").replace(".", " .").replace("-", " - ").replace("£", "£ ").split()
        assert abs(len(words) - result.request.length) <= 2


@pytest.mark.slow
def test_it_writes_news_from_examples_alone(paper):
    def on_sport(*examples):
        words = re.compile(r"\b(game|match|team|champion|coach|season|league|victory|play|olympic)", re.I)
        return sum(bool(words.search(result.text)) for result in paper.generate({"examples": examples}, n=20, seed=0))

    # The words find 59 % of AG News's own sports stories and 3 % of its business ones. A longer list finds 71 % and
    # 12 %, so even people's stories would miss a bar of 7 in 10 one time in three.
    assert on_sport("The striker scored twice as the champions won.", "She beat the top seed to reach the final.") >= 9
    assert on_sport("Tokyo shares fell on Monday.", "Oil prices rose again.") <= 3


def test_it_can_write_words_that_its_corpora_lack(paper):
    like = "The xylophonist fed quinoa and kumquats to an axolotl near the aqueduct."
    (result,) = paper.generate({"like": like}, seed=0, settings=Settings(closeness=1, temperature=0))
    assert sum(word in result.text for word in ("xylophonist", "quinoa", "kumquats", "axolotl", "aqueduct")) >= 3


@pytest.mark.slow
def test_it_writes_a_new_name_through_its_placeholder(paper):
    request = {"attributes": {"name": "Luigi's Trattoria", "near": "Otter Bridge"}}
    for result in paper.generate(request, n=10, seed=0):
        assert [result.text.count(name) for name in request["attributes"].values()] == [1, 1]
    alone = paper.generate({"attributes": {"near": "Otter Bridge"}}, n=16, seed=0)
    assert not any("Zed" in result.text for result in alone)


def test_an_edit_changes_one_fact_and_keeps_the_others(paper):
    results = paper.edit("Cotto is a cheap pub by the riverside with Italian food.", {"food": "French"}, n=8, seed=0)
    wanted = ("French", "Cotto", "cheap", "pub", "riverside")
    assert sum(all(word in r.text for word in wanted) and "Italian" not in r.text for r in results) >= 6


@pytest.mark.slow
def test_it_steers_away_from_a_value(paper):
    def by_the_river(**controls):
        results = paper.generate({"attributes": {"name": "Cotto"}, **controls}, n=24, seed=0)
        return sum("riverside" in result.text for result in results)

    assert by_the_river(avoid={"area": "riverside"}) < by_the_river() / 2


def test_with_no_plan_its_decoder_tells_fluent_text_from_jumbled(paper):
    writer = PaperWriter(paper._model, Settings())
    fluent, jumbled = writer.surprise(["The shop is open all day.", "Day the all shop open is the."])
    assert fluent + 1 < jumbled
    assert writer.surprise([]) == []
