import random

from hypothesis import given
from hypothesis import strategies as st

from promptdiffusion.data.e2e import DOMAIN, E2E
from promptdiffusion.prompts.prompt import WHOLE_RECORD_CLAUSE, Prompt, clause
from promptdiffusion.training.batches import BatchOrder
from promptdiffusion.training.prompt_draws import PromptDraws


def test_prompts_are_true_of_their_text_and_never_hold_it(corpus_folder):
    texts, rng = E2E(corpus_folder).train, random.Random(0)
    draws, stated = PromptDraws(texts, DOMAIN), {text.text: text.stated.items() for text in texts}
    for target in texts[:8]:
        prompts = [draws.draw(target, 9, (), rng) for _ in range(400)]
        true = {clause(*attribute) for attribute in (target.stated | DOMAIN).items()}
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
