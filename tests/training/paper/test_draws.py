import random

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from promptdiffusion.data.corpus import LabelledText
from promptdiffusion.data.e2e import E2E
from promptdiffusion.paper.prompt import WHOLE_RECORD_CLAUSE, Prompt, clause
from promptdiffusion.training.batches import BatchOrder, MixedOrder
from promptdiffusion.training.paper.candidates import CandidateDraws
from promptdiffusion.training.paper.prompt_draws import PromptDraws


def test_prompts_are_true_of_their_text_and_their_examples_never_hold_it(corpus_folder):
    texts, rng = E2E(corpus_folder).train, random.Random(0)
    draws, stated = PromptDraws(texts, {}, {}), {text.text: text.stated.items() for text in texts}
    for target in texts[:8]:
        prompts = [draws.draw(target, 9, (), rng) for _ in range(400)]
        true = {clause(*attribute) for attribute in (target.stated | {"domain": "restaurants"}).items()}
        true |= {WHOLE_RECORD_CLAUSE} if target.states_whole_record else set()
        assert {text for prompt in prompts for text in prompt.clauses} == true
        examples = {example for prompt in prompts for example in prompt.examples}
        assert len(examples) > 5
        assert target.text not in examples
        assert all(stated[example] & target.stated.items() for example in examples)
        assert 30 < prompts.count(Prompt()) < 110


@given(st.lists(st.integers(1, 20), min_size=1, max_size=60))
def test_an_epoch_holds_every_text_once_within_the_token_limit(lengths):
    order, seen, step = BatchOrder(lengths, tokens=40, seed=0), [], 0
    while len(seen) < len(lengths):
        assert len(order[step]) * max(lengths[index] for index in order[step]) <= 40
        seen, step = seen + order[step], step + 1
    assert sorted(seen) == list(range(len(lengths)))


def test_examples_often_come_without_their_label_and_like_is_a_neighbour_or_the_text_itself():
    texts = [
        LabelledText(f"{mood} {n}", {}, {"mood": mood}, domain="films") for mood in ("glad", "sad") for n in range(9)
    ]
    draws, rng = PromptDraws(texts, {"glad 0": ["glad 1"]}, {}), random.Random(0)
    prompts = [draws.draw(texts[0], 9, (), rng) for _ in range(1000)]
    labelled = ["mood: glad" in prompt.clauses for prompt in prompts if prompt.examples]
    assert 0.25 < sum(labelled) / len(labelled) < 0.55
    assert {example for prompt in prompts for example in prompt.examples} == {text.text for text in texts[1:9]}
    assert {prompt.like for prompt in prompts} == {"", "glad 0", "glad 1"}


def test_a_placeholder_is_always_named():
    facts = {"name": "Zed", "food": "Thai"}
    target, rng = LabelledText("Zed is Thai.", facts, facts, True, "pubs"), random.Random(0)
    draws = PromptDraws([target], {}, {"name": "Zed"})
    assert all("name: Zed" in draws.draw(target, 4, (), rng).clauses for _ in range(300))


def test_groups_get_their_shares_of_the_steps_and_go_through_all_their_items():
    order = MixedOrder([(range(150), [1] * 150, 3.0), (range(200, 250), [1] * 50, 1.0)], tokens=1, seed=0)
    steps = [order[step] for step in range(200)]
    assert sorted(item for _, (item,) in steps) == [*range(150), *range(200, 250)]
    assert [group for group, _ in steps[:8]].count(1) == 2


def test_sampled_candidates_hold_the_targets_and_get_the_denominator_right_on_average():
    draws = CandidateDraws([[token] * (300 // (token + 1)) for token in range(200)], vocabulary_size=1000, most=100)
    generator, targets = torch.Generator().manual_seed(0), torch.tensor([[0, 150, 999]])
    logits, drawn = torch.randn(1000, generator=generator) / 2, [draws.draw(targets, generator) for _ in range(1500)]
    assert all(torch.equal(some.ids[some.targets], targets) and len(some.ids) < 140 for some in drawn)
    assert len({token for some in drawn for token in some.ids.tolist()}) == 1000
    sums = torch.stack([(logits[some.ids] + some.log_weights).exp().sum() for some in drawn])
    assert float(sums.mean()) == pytest.approx(float(logits.exp().sum()), rel=0.03)
