"""Scores for every file of samples, under the same judges."""

import hashlib
import json
import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pydantic import BaseModel, ValidationError

from promptdiffusion.errors import PromptDiffusionError
from promptdiffusion.files import read_text, write_text
from promptdiffusion.metrics.diversity import trigrams
from promptdiffusion.metrics.overlap import words
from promptdiffusion.progress import notify
from promptdiffusion.request import Request
from promptdiffusion.research.comparison.entries import Entry, entries
from promptdiffusion.research.comparison.tasks import CONTROL, NO_TEXT, ComparedTasks
from promptdiffusion.research.intervals import distinct_count
from promptdiffusion.research.report import HUMAN, SCORES, Scores
from promptdiffusion.research.samples import Sample, read_lines

DIVERSITY, SHUFFLED = "Diversity %", "Shuffled %"
DIVERSITY_TEXTS = 300  # the slowest samplers write no more, and the share falls as texts are added


class Row(BaseModel):
    source: str  # a digest of the samples and the judges
    texts: int
    scores: Scores


class Comparison(BaseModel):
    judges: dict[str, list[str]] = {}  # by task
    rows: dict[str, Row] = {}  # by SYSTEM/TASK


def score_all(tasks: ComparedTasks, out: Path, *, afresh: bool) -> Comparison:
    """A row is kept from the last run while its samples and judges are the same."""
    path, comparison = out / "comparison" / SCORES, Comparison()
    done = [entry for entry in entries() if entry.is_done(out)]
    if not done:
        raise PromptDiffusionError(f"{out / 'samples'} holds no samples to score; check --out, or leave out --rescore.")
    saved = _saved(path, afresh=afresh)
    unshared = _unshared(saved, out)
    earlier = dict(unshared.rows if afresh else saved.rows)
    path.parent.mkdir(exist_ok=True)
    for task in dict.fromkeys(entry.task for entry in done):
        own = [entry for entry in done if entry.task == task]
        comparison.judges[task], files = tasks.judges(task), {entry.name: _read(entry, out) for entry in own}
        longest = max(files.values(), key=len)
        human = zip(longest, tasks.task_of(task, longest).beside[HUMAN], strict=True)
        files[f"{HUMAN}/{task}"] = [replace(sample, text=text) for sample, text in human]
        searches = {entry.name for entry in own if (used := entry.read_record(out).steering) and used.beams > 1}
        for name, samples in files.items():
            source = digest(samples, comparison.judges[task])
            if name not in earlier or earlier[name].source != source:
                notify(f"Scoring {name}.")
                count, scores = _score(tasks, task, samples, is_search=name in searches)
                earlier[name] = Row(source=source, texts=count, scores=scores)
                write_text(path, Comparison(judges=unshared.judges, rows=earlier).model_dump_json())
            comparison.rows[name] = earlier[name]
    comparison.judges |= unshared.judges
    comparison.rows |= unshared.rows
    write_text(path, comparison.model_dump_json(indent=1) + "\n")
    return comparison


def _unshared(saved: Comparison, out: Path) -> Comparison:
    """QQP's samples are near copies of its questions, so a clone has only their record and scores. Those stay."""
    own = [entry for entry in entries(tables=["qqp"]) if entry.record(out).exists() and not entry.is_done(out)]
    tasks = {entry.task for entry in own if entry.name in saved.rows}
    return Comparison(
        judges={task: lines for task, lines in saved.judges.items() if task in tasks},
        rows={name: row for name, row in saved.rows.items() if name.split("/")[1] in tasks},
    )


def digest(samples: Sequence[Sample], judges: list[str]) -> str:
    """Of what is given alone, so that a new kind of control leaves it as it is."""
    inputs = [(sample.request.model_dump(exclude_defaults=True), sample.text) for sample in samples], judges
    return hashlib.sha256(json.dumps(inputs, sort_keys=True).encode()).hexdigest()[:16]


def _score(tasks: ComparedTasks, name: str, samples: list[Sample], *, is_search: bool) -> tuple[int, Scores]:
    rounds = _rounds([sample.request for sample in samples])
    varied = sorted(range(len(samples)), key=rounds.__getitem__)[:DIVERSITY_TEXTS]
    grams = [trigrams(words(samples[row].text)) for row in varied]
    diversity = distinct_count(grams).as_share_of(sum(map(len, grams)))
    if is_search:  # it writes one text for a request, and counting that again would narrow the intervals
        samples = [sample for sample, earlier in zip(samples, rounds, strict=True) if not earlier]
    task, texts = tasks.task_of(name, samples), [sample.text or NO_TEXT for sample in samples]
    # A text's seed is its own, so judging it by another's request is the same as prompting with shuffled ones.
    shuffled = task.control("", random.Random(0).sample(texts, len(texts)))[CONTROL[name]]
    return len(texts), task.scores("", texts) | {DIVERSITY: diversity, SHUFFLED: shuffled}


def _rounds(requests: Sequence[Request]) -> list[int]:
    """For each request, how many earlier ones have the same controls."""
    seen, rounds = Counter[str](), []
    for request in requests:
        controls = request.model_dump_json(exclude={"examples"})
        rounds.append(seen[controls])
        seen[controls] += 1
    return rounds


def _read(entry: Entry, out: Path) -> list[Sample]:
    """An empty text is a system's failure, and is scored as one."""
    samples = read_lines(entry.samples(out), "text", "label")
    if len(samples) < 2:
        raise PromptDiffusionError(f"{entry.samples(out)} has fewer than two lines; restore it, or delete it.")
    return samples


def _saved(path: Path, *, afresh: bool) -> Comparison:
    try:
        return Comparison.model_validate_json(read_text(path)) if path.exists() else Comparison()
    except ValidationError:
        if afresh:
            return Comparison()
        raise PromptDiffusionError(f"{path} is damaged; restore it, or run again with --rescore.") from None
