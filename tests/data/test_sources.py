"""Each converter, on invented text in its makers' format."""

import http.client
import io
import json
import shutil
import urllib.request
import zipfile

import pyarrow.parquet
import pytest

from promptdiffusion import PromptDiffusionError
from promptdiffusion.data.corpora.material import read_rows
from promptdiffusion.data.downloads import Source, download
from promptdiffusion.data.sources import ORIGINS, fetch, paradetox

SPLITS = [(corpus, split) for corpus, (splits, _) in ORIGINS.items() for split in splits]


@pytest.fixture
def serve(tmp_path, monkeypatch):
    """Put local files in the place of a corpus's addresses; returns their folder."""
    monkeypatch.setenv("PROMPTDIFFUSION_CACHE", str(tmp_path / "cache"))
    folder = tmp_path / "makers"
    folder.mkdir()

    def put(corpus, *contents):
        splits, convert = ORIGINS[corpus]
        assert all(len(sources) == len(contents) for sources in splits.values())
        paths = [folder / str(number) for number in range(len(contents))]
        for path, content in zip(paths, contents, strict=True):
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        monkeypatch.setitem(ORIGINS, corpus, (dict.fromkeys(splits, tuple(Source(p.as_uri()) for p in paths)), convert))
        return folder

    return put


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content if isinstance(content, str) else json.dumps(content))
    return buffer.getvalue()


def system(text, act, slot, *values):
    action = {"act": act, "slot": slot, "values": values, "canonical_values": values}
    return {"speaker": "SYSTEM", "utterance": text, "frames": [{"service": "Kites_1", "actions": [action]}]}


def user(text, intent, colour=None):
    spans = (
        [{"slot": "colour", "start": (at := text.index(colour)), "exclusive_end": at + len(colour)}] if colour else []
    )
    frame = {"service": "Kites_1", "slots": spans, "state": {"active_intent": intent}}
    return {"speaker": "USER", "utterance": text, "frames": [frame]}


def dialogues():
    turns = [
        user("Find me a kite.", "Find"),
        system("Mauve or teal?", "REQUEST", "colour", "Mauve", "teal"),
        user("A teal kite.", "Find", "teal"),
        system("Try the Gull.", "OFFER", "model", "Gull"),
        user("A fine kite.", "Find"),
        system("Rent the Gull?", "OFFER_INTENT", "intent", "Rent"),
        user("Yes, in mauve.", "Rent", "mauve"),
        system("The Gull is yours.", "NOTIFY_SUCCESS", ""),
        user("Find one more kite.", "Find"),
        user("No more kites.", "NONE"),
    ]
    intents = [{"name": name, "description": f"{name} a kite"} for name in ("Find", "Rent")]
    members = {
        "top/train/schema.json": [{"service_name": "Kites_1", "intents": intents}],
        "top/train/dialogues_001.json": [{"turns": turns}],
        "top/train/dialogues_002.json": [{"turns": turns}],
        "top/test/dialogues_001.json": [{"turns": [system("It has nine tails.", "INFORM", "tails", "nine")]}],
    }
    return zipped(members)


def test_sgd_keeps_each_turn_that_states_a_value_once(serve):
    folder = serve("sgd", dialogues())
    act = {"act": "OFFER", "slot": "model", "values": ["Gull"]}
    assert read_rows(None, "sgd", "train") == [{"service": "Kites_1", "acts": [act], "text": "Try the Gull."}]
    shutil.rmtree(folder)  # the splits share one download
    assert [row["text"] for row in read_rows(None, "sgd", "test")] == ["It has nine tails."]


def test_a_user_who_accepts_an_offer_starts_no_intent(serve):
    serve("sgd_user", dialogues())
    rows = read_rows(None, "sgd_user", "train")
    assert [(row["text"], row["starts_intent"]) for row in rows] == [
        ("Find me a kite.", True),
        ("A teal kite.", False),
        ("Yes, in mauve.", False),
        ("Find one more kite.", True),
    ]
    assert (rows[2]["service"], rows[2]["intent"], rows[2]["intent_description"]) == ("Kites_1", "Rent", "Rent a kite")
    assert rows[2]["slots"] == [{"slot": "colour", "value": "mauve"}]


def test_hwu64_is_converted_once(serve, tmp_path):
    folder = serve("hwu64", "wind the kite in\nfeed the newt\n", "kite_stop\npet_feed\n")
    assert fetch("hwu64", "train") == tmp_path / "cache" / "hwu64" / "train.jsonl.gz"
    shutil.rmtree(folder)
    shutil.rmtree(tmp_path / "cache" / "downloads")
    assert read_rows(None, "hwu64", "train")[1] == {"text": "feed the newt", "intent": "pet_feed"}


def test_snips_joins_pieces_and_surrogates(serve):
    pieces = [{"text": "Hum  "}, {"text": "Café \ud83e\ude81 ", "entity": "tune"}, {"text": " twice\n"}]
    content = json.dumps({"Hum": [{"data": pieces}]}, ensure_ascii=False).encode("utf-8", "surrogatepass")
    serve("snips", *[content] * 7)
    row = {"text": "Hum Café 🪁 twice", "intent": "Hum", "slots": [{"slot": "tune", "value": "Café 🪁"}]}
    assert read_rows(None, "snips", "train") == [row] * 7


def test_tatoeba_groups_sentences_that_share_a_translation_in_one_language(serve):
    long, short, other = "The newt has gone to sleep.", "The newt sleeps.", "My kite is up a larch."
    lists = {
        "fra": f"{short}\tun\tcredit\r\n{long}\tun\tcredit\r\n",
        "deu": f"{long}\teins\n{short}\teins\n",
        "spa": f"{other}\tun\tcredit\n",
    }
    serve("tatoeba", *(zipped({"_about.txt": "About", f"{name}.txt": text}) for name, text in lists.items()))
    assert read_rows(None, "tatoeba", "sentences") == [{"text": other}, {"text": long}]
    assert read_rows(None, "tatoeba", "paraphrases") == [{"texts": [long, short]}]


def test_paws_renames_its_columns(serve):
    buffer, columns = io.BytesIO(), {"id": [1], "sentence1": ["Newts nap ."], "sentence2": ["Newts doze ."]}
    pyarrow.parquet.write_table(pyarrow.table(columns | {"label": [1]}), buffer)
    serve("paws", buffer.getvalue())
    assert read_rows(None, "paws", "dev") == [{"source": "Newts nap .", "text": "Newts doze .", "label": 1}]


def test_paradetox_leaves_out_its_last_rows(serve):
    table = 'toxic\tneutral1\tneutral2\tneutral3\n"drat that "" kite """\tOh, that kite. \tThat kite!\t\n'
    serve("paradetox", table + "held\tout\t\t\n" * paradetox.HELD_OUT)
    row = {"source": 'drat that " kite "', "texts": ["Oh, that kite.", "That kite!"]}
    assert read_rows(None, "paradetox", "train") == [row]


def test_webnlg_reads_the_modified_triples_of_the_english_release(serve):
    page = """<benchmark><entries><entry category="{}">
        <originaltripleset><otriple>Red_Newt | len | 9</otriple></originaltripleset>
        <modifiedtripleset><mtriple>Red_Newt | runTime | "9"</mtriple></modifiedtripleset>
        <lex lid="Id1">Red Newt runs for 9 days.</lex>
    </entry></entries></benchmark>"""
    files = {
        "en/dev/2triples/City.xml": "City",
        "en/dev/1triples/Food_allSolutions.xml": "Food",
        "ru/dev/1triples/Airport.xml": "Airport",
        "en/test/rdf-to-text-generation-test-data-with-refs-en.xml": "Film",
        "en/test/semantic-parsing-test-data-with-refs-en.xml": "Airport",
    }
    serve("webnlg", zipped({f"top/release_v3.0/{name}": page.format(category) for name, category in files.items()}))
    row = {"triples": [["Red_Newt", "runTime", '"9"']], "texts": ["Red Newt runs for 9 days."]}
    assert read_rows(None, "webnlg", "dev") == [row | {"category": "Food"}, row | {"category": "City"}]
    assert read_rows(None, "webnlg", "test") == [row | {"category": "Film", "unseen": True}]


@pytest.mark.parametrize(("corpus", "split"), SPLITS)
def test_a_malformed_download_is_reported_and_not_kept(serve, tmp_path, corpus, split):
    serve(corpus, *("<p>Sign in</p>\n" * number for number, _ in enumerate(ORIGINS[corpus][0][split], 1)))
    with pytest.raises(PromptDiffusionError, match=r"\A.*not in the expected format.*--data-dir\.\Z"):
        fetch(corpus, split)
    assert not list((tmp_path / "cache").glob("*/*"))


def test_other_failures_name_their_remedy(serve, tmp_path, monkeypatch):
    shutil.rmtree(serve("paws", ""))
    with pytest.raises(PromptDiffusionError, match=r"Cannot download .* put paws/dev\.jsonl\.gz in a folder"):
        fetch("paws", "dev")
    for unknown in (("paws", "train"), ("pause", "dev")):
        with pytest.raises(PromptDiffusionError, match=r"choose from .*paws/dev"):
            fetch(*unknown)
    (tmp_path / "file").touch()
    monkeypatch.setenv("PROMPTDIFFUSION_CACHE", str(tmp_path / "file"))
    with pytest.raises(PromptDiffusionError, match=r"Cannot write .* set PROMPTDIFFUSION_CACHE"):
        fetch("paws", "dev")


def test_a_transfer_that_is_cut_short_fails_without_a_checksum(tmp_path, monkeypatch):
    class Connection:
        def makefile(self, mode):
            return io.BytesIO(b"HTTP/1.1 200 OK\r\nContent-Length: 8\r\n\r\none\n")

    response = http.client.HTTPResponse(Connection())
    response.begin()
    monkeypatch.setattr(urllib.request, "urlopen", lambda request, timeout: response)
    with pytest.raises(PromptDiffusionError, match="Cannot download"):
        download(Source((tmp_path / "origin").as_uri()), tmp_path / "file")
