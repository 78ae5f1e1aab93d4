import shutil
from pathlib import Path

import pyarrow.parquet
import pytest

from promptdiffusion import PromptDiffusionError
from promptdiffusion.data import ag_news, imdb
from promptdiffusion.data.ag_news import AGNews, clean
from promptdiffusion.data.downloads import Source
from promptdiffusion.data.imdb import IMDB, passages
from promptdiffusion.data.paper_corpora import open_corpus
from promptdiffusion.metrics.sentences import is_whole, split_sentences
from promptdiffusion.training.run_folder import RunFolder

STORY = "The mayor's plan will cost $4 million, she said on Monday."


@pytest.mark.parametrize(
    "description",
    [
        STORY,
        " OSLO (Reuters) - The mayor #39;s plan will  cost \\$4 million, she said on Monday.",
        "AP - The mayor's plan will\\cost  #36;4 million, she said on Monday. It is not yet clear whether ",
        f"WEST HAVEN, Conn., Nov. 25 -- {STORY} Shares rose to 11.",
        STORY.replace("plan", 'plan &lt;A HREF="http://a.example/q?t=MP.N"&gt;MP.N&lt;/A&gt;'),
        f'{STORY}&lt;BR&gt;&lt;FONT size="-2"&gt;&lt;B&gt;-The Daily Otter&lt;/B&gt;&lt;/FONT&gt;',
    ],
)
def test_a_story_is_cleaned(description):
    assert clean(description) == STORY


def test_quotes_and_ampersands_are_restored():
    messy = "Birch  amp; Sons called the offer  quot;far too low quot; on Monday."
    assert clean(messy) == 'Birch & Sons called the offer "far too low" on Monday.'


@pytest.mark.parametrize("description", ["The mayor said on Monday that her plan for the old ", "Too short.", ""])
def test_a_story_with_no_whole_sentence_is_dropped(description):
    assert clean(description) == ""


def test_sentences_do_not_end_at_abbreviations():
    sentences = ["Dr. J. Birch left the U.S. Army.", '"Why?"', "Otter Corp. Chief Lee knows!"]
    assert split_sentences(" ".join(sentences)) == sentences
    assert [is_whole(text) for text in ("It ends.", "It trails off...", 'It is "open.', "no capital.")] == [1, 0, 0, 0]


def test_passages_are_whole_sentences_within_a_paragraph():
    first, second = (
        f"The {word} half is long and it moves about as fast as a snail does." for word in ("first", "last")
    )
    found = {text for ending in range(40) for text in passages(f"{first} It is Fine.<br /><br />{second} so {ending}x")}
    assert found == {f"{first} It is Fine.", first}


def test_splits_share_no_text_and_passages_carry_their_sentiment(data_folder):
    films, news = IMDB(data_folder), AGNews(data_folder / "ag_news")
    for splits in ([films.train, films.dev, films.test], [news.train, news.dev, news.judge_rows, news.test]):
        texts = [row.text for split in splits for row in split]
        assert all(splits)
        assert len(set(texts)) == len(texts)
    assert all(("lovely" in row.text) == (row.stated == {"sentiment": "positive"}) for row in films.train + films.test)
    assert all(("match" in row.text) == (row.stated == {"topic": "sports"}) for row in news.train)


def test_the_downloaded_files_give_the_folders_texts(data_folder, tmp_path, monkeypatch):
    """Also the stories that name no agency, which are most."""
    folder = shutil.copytree(data_folder / "ag_news", tmp_path / "ag_news")
    (folder / "train.csv").write_text((folder / "train.csv").read_text().replace("LIMA (AP) - ", ""))
    monkeypatch.setattr(ag_news, "SOURCES", {"train.csv": Source((folder / "train.csv").as_uri())})
    monkeypatch.setenv("PROMPTDIFFUSION_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(imdb, "hub_file", lambda *_: data_folder / "imdb" / "train.parquet")
    assert AGNews().train == AGNews(data_folder).train
    assert IMDB().train == IMDB(data_folder).train


def test_a_stopped_run_of_format_2_keeps_the_stories_that_it_began_with(tmp_path, monkeypatch):
    other = STORY.replace(" ", " new ", 1)
    texts = [f"A Plan (AP) AP - {STORY}", f"A Plan  OSLO (Reuters) - {other}", f"A Plan {other} It names no agency."]
    pyarrow.parquet.write_table(
        pyarrow.table({"text": [*texts, "A"], "label": [0, 1, 2, 3]}), tmp_path / "news.parquet"
    )
    monkeypatch.setattr(ag_news, "hub_file", lambda *_: tmp_path / "news.parquet")
    shutil.copytree(Path(__file__).parents[1] / "released" / "stopped.run", tmp_path / "stopped.run")
    resumed, restarted = (RunFolder(tmp_path / "stopped", resume=on, force=not on) for on in (True, False))
    news = open_corpus("ag_news", None, resumed.resumes_format_2)
    assert {row.text for row in news.train + news.dev + news.judge_rows} == {STORY, other}
    assert type(open_corpus("ag_news", None, restarted.resumes_format_2)) is AGNews


def test_a_hub_out_of_reach_names_the_remedy(monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(PromptDiffusionError, match=r"Cannot download.*--data-dir"):
        imdb.hub_file("promptdiffusion-tests/not-cached", "train.parquet")


@pytest.mark.parametrize(
    ("corpus", "file", "content", "message"),
    [
        (IMDB, "imdb/train.parquet", b"text,label\n", "as Parquet"),
        (IMDB, "imdb/train.parquet", None, "holds no imdb/train.parquet"),
        (AGNews, "ag_news/train.csv", b'1,"A title","A story."\n5,"A title","A story."\n', "line 2: expected a class"),
        (AGNews, "ag_news/train.csv", b"\n", "no whole sentence"),
    ],
)
def test_a_wrong_file_is_named(data_folder, tmp_path, corpus, file, content, message):
    path = shutil.copytree(data_folder, tmp_path / "data") / file
    path.unlink() if content is None else path.write_bytes(content)
    with pytest.raises(PromptDiffusionError, match=message):
        _ = corpus(tmp_path / "data").train
