import pandas

from promptdiffusion.augmentation.quota import Quota
from promptdiffusion.data.own_table import OwnTable, Reading, label_name


def test_a_label_with_gaps_counts_unless_it_is_part_of_a_fuller_one():
    frame = pandas.DataFrame({"text": [*"uvwxyz"], "kind": [*"aaabb", None], "sub": ["p", "p", *[None] * 4]})
    wanted = Quota(5, False).of(OwnTable.read(frame, Reading(label_columns=["kind", "sub"])))
    assert [*map(label_name, wanted)] == ["kind=a, sub=p", "b"]
