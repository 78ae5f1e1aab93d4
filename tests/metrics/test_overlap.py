import pytest
from hypothesis import given
from hypothesis import strategies as st
from rouge_score.rouge_scorer import RougeScorer

from promptdiffusion.metrics.overlap import best_rouge_l, rouge_l

texts = st.lists(st.sampled_from(["The", "the", "pub,", "isn't", "by", "park.", "£20"]), min_size=1, max_size=9).map(
    " ".join
)


@given(texts, st.lists(texts, min_size=1, max_size=4))
def test_rouge_l_is_the_reference_implementations(text, pool):
    expected = [RougeScorer(["rougeL"]).score(reference, text)["rougeL"].fmeasure for reference in pool]
    assert rouge_l([text] * len(pool), pool).tolist() == pytest.approx(expected)
    assert best_rouge_l([text], pool)[0] == pytest.approx(max(expected))


def test_nothing_is_copied_from_an_empty_pool():
    assert best_rouge_l(["A pub."], []).tolist() == [0]
