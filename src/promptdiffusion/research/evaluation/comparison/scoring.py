"""Scores for every file of samples, under the same judges."""

import hashlib
import random
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from pydantic import BaseModel, ValidationError

from promptdiffusion.errors import PromptDiffusionError
from promptdiffusion.files import read_text, write_text
from promptdiffusion.metrics.diversity import trigrams
from promptdiffusion.metrics.overlap import words
from promptdiffusion.progress import notify
from promptdiffusion.request import Request
from promptdiffusion.research.evaluation.comparison.entries import Entry, entries
from promptdiffusion.research.evaluation.comparison.tasks import CONTROL, ComparedTask, ComparedTasks, Scores
from promptdiffusion.research.evaluation.intervals import distinct_count
from promptdiffusion.research.evaluation.report import HUMAN, SCORES
from promptdiffusion.research.evaluation.samples import read_lines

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
    earlier = {} if afresh else _saved(path).rows
    path.parent.mkdir(exist_ok=True)
    for task in dict.fromkeys(entry.task for entry in done):
        compared, own = tasks(task), [entry for entry in done if entry.task == task]
        comparison.judges[task], files = compared.judges(), [_read(entry, out) for entry in own]
        requests = max((requests for requests, _ in files), key=len)
        names = [*(entry.name for entry in own), f"{HUMAN}/{task}"]
        searches = [bool((steering := entry.read_record(out).steering) and steering.beams) for entry in own]
        everyone = zip(names, [*files, (requests, compared.human(requests))], [*searches, False], strict=True)
        for name, (requests, texts), is_search in everyone:
            source = hashlib.sha256(repr((requests, texts, comparison.judges[task])).encode()).hexdigest()[:16]
            if name not in earlier or earlier[name].source != source:
                notify(f"Scoring {name}.")
                count, scores = _score(compared, task, requests, texts, is_search=is_search)
                earlier[name] = Row(source=source, texts=count, scores=scores)
                write_text(path, Comparison(rows=earlier).model_dump_json())
            comparison.rows[name] = earlier[name]
    write_text(path, comparison.model_dump_json(indent=1) + "\n")
    return comparison


def _score(
    compared: ComparedTask, task: str, requests: list[Request], texts: list[str], *, is_search: bool
) -> tuple[int, Scores]:
    rounds = _rounds(requests)
    varied = sorted(range(len(texts)), key=rounds.__getitem__)[:DIVERSITY_TEXTS]
    grams = [trigrams(words(texts[row])) for row in varied]
    diversity = distinct_count(grams).as_share_of(sum(map(len, grams)))
    if is_search:  # it writes one text for a request, and counting that again would narrow the intervals
        firsts = [row for row, earlier in enumerate(rounds) if not earlier]
        requests, texts = [requests[row] for row in firsts], [texts[row] for row in firsts]
    # A text's seed is its own, so judging it by another's request is the same as prompting with shuffled ones.
    shuffled = compared.control(requests, random.Random(0).sample(texts, len(texts)))[CONTROL[task]]
    return len(texts), compared.scores(requests, texts) | {DIVERSITY: diversity, SHUFFLED: shuffled}


def _rounds(requests: Sequence[Request]) -> list[int]:
    """For each request, how many earlier ones have the same controls."""
    seen, rounds = Counter[str](), []
    for request in requests:
        controls = request.model_dump_json(exclude={"examples"})
        rounds.append(seen[controls])
        seen[controls] += 1
    return rounds


def _read(entry: Entry, out: Path) -> tuple[list[Request], list[str]]:
    """An empty text is a system's failure, and is scored as one."""
    samples = read_lines(entry.samples(out), "text", "label")
    if len(samples) < 2:
        raise PromptDiffusionError(f"{entry.samples(out)} has fewer than two lines; restore it, or delete it.")
    return [sample.request for sample in samples], [sample.text for sample in samples]


def _saved(path: Path) -> Comparison:
    try:
        return Comparison.model_validate_json(read_text(path)) if path.exists() else Comparison()
    except ValidationError:
        raise PromptDiffusionError(f"{path} is damaged; run again with --rescore.") from None
