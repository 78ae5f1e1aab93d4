import gzip
import json

import pytest


@pytest.fixture(scope="session")
def qqp_folder(tmp_path_factory):
    """Made-up pairs in the form of QQP. Each has a rare word of its own."""
    folder = tmp_path_factory.mktemp("qqp")
    for split, count in {"train": 60, "dev": 6, "test": 6}.items():
        things = [f"{split}{number}" for number in range(count)]
        rows = [{"source": f"How do I mend a {thing}", "text": f"Can one fix the {thing}?"} for thing in things]
        (folder / f"{split}.jsonl.gz").write_bytes(gzip.compress("\n".join(map(json.dumps, rows)).encode()))
    return folder
