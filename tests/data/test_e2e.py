import hashlib

import pytest

from promptdiffusion import PromptDiffusionError
from promptdiffusion.data.corpus import squeeze
from promptdiffusion.data.downloads import Source, download
from promptdiffusion.data.e2e import E2E, label
from promptdiffusion.data.e2e_variants import with_variants

RECORD, TEXT = "name[Café Nord], food[Thai]", "Café Nord is good, and cheap."


def rows_of(tmp_path, content):
    (tmp_path / "devset.csv").write_bytes(content.encode() if isinstance(content, str) else content)
    return E2E(tmp_path).rows("devset.csv")


@pytest.mark.parametrize(
    "content",
    [
        f'mr,ref\n"{RECORD}","{TEXT}"\n',
        f"\ufeffMR;Ref\r\n\r\n{RECORD};{TEXT}\r\n;\r\n",
        f'My "best" corpus\n\nref\tnote\tmr\n  {TEXT}\tx\t{RECORD}',
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, content):
    (row,) = rows_of(tmp_path, content)
    assert (row.text, row.record, row.stated) == (TEXT, {"name": "Café Nord", "food": "Thai"}, {"name": "Café Nord"})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,b\n1,2\n", "no column 'mr'"),
        ("mr,ref\n", "no rows"),
        ("mr,ref\nname[A],Fine.\nname A,Broken.\n", "line 3"),
        ("mr,ref\nname[A],Fine, but unquoted.\n", "line 2: more cells"),
        ('mr,ref\nname[A],"Never closed\n', "quotes"),
        ("mr,ref\nname[Café],Café.\n".encode("cp1252"), "UTF-8"),
    ],
)
def test_a_broken_file_names_its_cause(tmp_path, content, message):
    with pytest.raises(PromptDiffusionError, match=message):
        rows_of(tmp_path, content)


def test_held_out_texts_and_pos_targets_are_not_trained_on(corpus_folder):
    corpus = E2E(corpus_folder)
    trained, held_out = ({squeeze(row.text) for row in rows} for rows in (corpus.train, corpus.held_out))
    assert not trained & held_out
    assert {squeeze(sentence) for sentence in corpus.pos_sentences()} < held_out
    assert all(row.text.endswith(".") for row in corpus.train)


def test_targets_take_the_corpus_spelling(tmp_path):
    (tmp_path / "targets_semantic.jsonl").write_text('["price", ":", "\\u00a3", "20", "-", "25"]\n')
    assert E2E(tmp_path).semantic_targets() == [("priceRange", "£20-25")]


def test_variants_swap_values_and_keep_the_grammar():
    texts = [
        label("The Heron is an Irish pub.", {"name": "The Heron", "food": "Irish"}),
        label("Quince is a Thai pub.", {"name": "Quince", "food": "Thai"}),
    ]
    variants = with_variants(texts, 30, seed=0)[2:]
    expected = {f"{name} is {food} pub." for name in ("The Heron", "Quince") for food in ("an Irish", "a Thai")}
    assert {variant.text for variant in variants} == expected
    assert all(variant.states_whole_record and variant.is_variant for variant in variants)


def test_a_download_is_kept_only_if_its_checksum_matches(tmp_path):
    origin, path = tmp_path / "origin", tmp_path / "cache" / "file"
    source = Source(origin.as_uri(), hashlib.sha256(b"one\n").hexdigest(), lines=1)
    with pytest.raises(PromptDiffusionError, match="Cannot download"):
        download(source, path)
    origin.write_bytes(b"changed\n")
    with pytest.raises(PromptDiffusionError, match="checksum"):
        download(source, path)
    assert not path.exists()
    origin.write_bytes(b"one\ntwo\n")
    assert download(source, path).read_bytes() == b"one\n"
    origin.unlink()
    assert download(source, path) == path
