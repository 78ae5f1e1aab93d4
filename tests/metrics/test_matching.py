import pytest

from promptdiffusion.metrics.matching import states_value


@pytest.mark.parametrize(
    ("text", "value", "expected"),
    [
        ("A HIGH price.", "high", True),
        ("It is high-priced.", "high", True),
        ("Highly rated.", "high", False),
        ("About £ 20 - 25 a head.", "£20-25", True),
        ("Less than £200.", "less than £20", False),
        ("By the citycentre.", "city centre", False),
        ("Near café nord.", "Café Nord", True),
    ],
)
def test_values_match_as_whole_words_in_any_case(text, value, expected):
    assert states_value(text, value) is expected
