"""An edit, from request to texts. What no draft can safely change comes back as it was."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import torch

from promptdiffusion.controls import rewrite
from promptdiffusion.controls.control import Brief, in_words
from promptdiffusion.metrics.exact import Span, exact_spans
from promptdiffusion.metrics.matching import has_phrase
from promptdiffusion.metrics.overlap import words
from promptdiffusion.model.outside_models import EntailmentModel
from promptdiffusion.request import Request
from promptdiffusion.seeds import derive_seed
from promptdiffusion.writing.checking import CheckedWriter
from promptdiffusion.writing.editing import layout
from promptdiffusion.writing.editing.job import Job
from promptdiffusion.writing.editing.learned import Learned
from promptdiffusion.writing.editing.restyling import Restyling
from promptdiffusion.writing.editing.rewording import Rewording
from promptdiffusion.writing.editing.swapping import Swapping
from promptdiffusion.writing.writer import Writer

MOST_VERSIONS = 20
FEWEST_WORDS = 3  # of a sentence among others; a shorter one is a greeting or a signature
NEEDY_SHARE = 0.3  # of the greatest need among a text's sentences; below it, a sentence is taken as neutral
NAMING_WORDS = {"name", "product", "brand", "company", "title"}
PASSAGE_WORDS, SEARCHED_PASSAGES = 50, 3  # a fact is looked for in the passages that are nearest to it


@dataclass
class Edit:
    """`versions` all differ. `misses` is what was asked for and could not be done."""

    brief: Brief
    seed: int
    versions: list[str]
    misses: list[str] = field(default_factory=list)

    @property
    def request(self) -> Request:
        """What is still to do, once the facts are changed."""
        asked, facts = self.brief.request, self.brief.facts
        avoid = {name: values for name, values in asked.avoid.items() if name not in facts}
        classes = {name: value for name, value in asked.attributes.items() if name not in facts}
        changes = {"edit": self.versions[0], "attributes": classes, "avoid": avoid, "weights": {}, "only": None}
        return asked.model_copy(update=changes)


class Editor:
    def __init__(
        self, writer: Writer, checker: EntailmentModel, *, is_checking: bool = True, learned: str = ""
    ) -> None:
        """`learned` is the instruction that a plain edit follows, in a model that was trained on pairs."""
        self._learned = learned
        self._writer, self._checker, self._is_checking = writer, checker, is_checking

    def edit(self, requests: Sequence[Request], seeds: Sequence[int], n: int = 1) -> list[Edit]:
        """Up to `n` versions of each text. Its facts are changed one at a time, and then its wording.

        A larger `n` only adds versions, so what could not be changed for the first is not tried for the others.
        """
        edits, n = [*map(self._begin, requests, seeds)], min(n, MOST_VERSIONS)
        for number in range(max((len(edit.brief.facts) for edit in edits), default=0)):
            self._change_fact([edit for edit in edits if number < len(edit.brief.facts)], number)
        whole = [edit for edit in edits if rewrite.is_whole(edit.request)]
        self._change_wording([edit for edit in edits if not rewrite.is_whole(edit.request)], n)
        if whole:
            self._rewrite_whole(whole, n)
        self._checker.forget()
        return edits

    def _begin(self, request: Request, seed: int) -> Edit:
        return Edit(self._writer.brief(request, seed), seed, [request.edit or ""])

    def _change_fact(self, edits: Sequence[Edit], number: int) -> None:
        searches = []
        for edit in edits:
            text, (name, value) = edit.versions[0], list(edit.brief.facts.items())[number]
            asked = Brief(Request(strength=edit.brief.request.strength, edit=text), {}, {name: value})
            spans = self._nearest_passages(text, f"{in_words(name)} {value}")
            jobs = {s: Swapping(self._writer, self._checker, _on(asked, text[slice(*s)]), edit.seed) for s in spans}
            searches.append((edit, name, value, jobs))
        self._run([job for *_, jobs in searches for job in jobs.values()])
        for edit, name, value, jobs in searches:
            found = [(span, job) for span, job in jobs.items() if job.found]
            if not found:
                edit.misses.append(f"found no other {name} to change to {value}")
                continue
            (start, end), job = max(found, key=lambda own: own[1].score)
            text = edit.versions[0][:start] + job.texts[0] + edit.versions[0][end:]
            old = job.disguise.taken_off(job.old)
            if old and not has_phrase(value, old) and has_phrase(text, old):
                if NAMING_WORDS & set(words(in_words(name))):  # a name is the same thing wherever it stands
                    text = _renamed(text, old, value)
                else:  # which may be this fact again, or another
                    edit.misses.append(f"{old} also stands elsewhere")
            edit.versions = [text]

    def _nearest_passages(self, text: str, fact: str) -> list[Span]:
        spans = [span for span in _passages(text) if len(text[slice(*span)].split()) <= rewrite.MOST_WORDS]
        if len(spans) <= SEARCHED_PASSAGES:
            return spans
        plans = self._writer.encode([fact, *(text[slice(*span)] for span in spans)])[:, 0]
        return [spans[row] for row in torch.cosine_similarity(plans[:1], plans[1:]).topk(SEARCHED_PASSAGES).indices]

    def _change_wording(self, edits: Sequence[Edit], n: int) -> None:
        plans = [(edit, self._jobs(edit)) for edit in edits]
        for turn in range(n):
            self._run([job for _, jobs in plans for job in jobs.values() if job.found or not turn], turn)
        for edit, jobs in plans:
            text, done = edit.versions[0], {span: job.texts for span, job in jobs.items() if job.found}
            failed = [job for job in jobs.values() if isinstance(job, Restyling) and job.need > 0 and not job.found]
            edit.misses += [f"could not change {job.disguise.taken_off(job.source)[:60]!r}" for job in failed]
            choices = ({span: own[turn] for span, own in done.items()} for turn in range(n))
            edit.versions = list(dict.fromkeys(layout.replaced(text, choice) for choice in choices))

    def _jobs(self, edit: Edit) -> dict[Span, Job]:
        brief, text = replace(edit.brief, facts={}), edit.versions[0]
        is_restyled = bool(brief.labels or brief.request.prompt)
        if self._learned and not (is_restyled or edit.brief.facts) and brief.request.strength is None:
            brief = replace(brief, request=brief.request.model_copy(update={"prompt": self._learned}))
            return {
                span: Learned(
                    self._writer, self._checker, _on(brief, layout.on_one_line(text[slice(*span)])), edit.seed
                )
                for span in _passages(text, within_lines=True)
            }
        if not is_restyled and (edit.brief.facts or brief.request.strength == 0):
            return {}
        spans, kind = layout.sentences(text), Restyling if is_restyled else Rewording
        jobs: dict[Span, Job] = {
            span: kind(self._writer, self._checker, _on(brief, sentence), derive_seed(edit.seed, *span))
            for span in spans
            if (sentence := layout.on_one_line(text[slice(*span)]))
            if is_restyled or len(spans) == 1 or len(words(sentence)) >= FEWEST_WORDS
        }
        if is_restyled and self._is_checking:
            jobs = dict(_in_need({span: job for span, job in jobs.items() if isinstance(job, Restyling)}))
        return jobs

    def _run(self, jobs: Sequence[Job], turn: int = 0) -> None:
        jobs = [job for job in jobs if len(job.source.split()) <= rewrite.MOST_WORDS]
        while jobs := [job for job in jobs if not job.end_turn(turn)]:
            orders = [job.order(job.round) for job in jobs]
            for job, drafts in zip(jobs, self._writer.alternatives(orders), strict=True):
                job.take(drafts, is_checking=self._is_checking)

    def _rewrite_whole(self, edits: Sequence[Edit], n: int) -> None:
        writer, requests = CheckedWriter(self._writer, is_checking=self._is_checking), [e.request for e in edits]
        seeds = [derive_seed(edit.seed, turn) for edit in edits for turn in range(n)]
        texts = writer.write([request for request in requests for _ in range(n)], seeds)
        for row, (edit, request) in enumerate(zip(edits, requests, strict=True)):
            misses = {text: writer.misses(text, request) * self._is_checking for text in texts[row * n :][:n]}
            if of_first := misses[texts[row * n]]:
                edit.misses += of_first
            else:
                edit.versions = [text for text, own in misses.items() if not own]


def _passages(text: str, *, within_lines: bool = False) -> list[Span]:
    """Runs of whole sentences."""
    spans = list[Span]()
    for start, end in layout.sentences(text):
        is_joined = spans and len(text[spans[-1][0] : end].split()) <= PASSAGE_WORDS
        is_joined = is_joined and not (within_lines and "\n" in text[spans[-1][1] : start])
        spans.append((spans.pop()[0] if is_joined else start, end))
    return spans


def _on(brief: Brief, passage: str) -> Brief:
    keep = tuple(phrase for phrase in brief.request.keep if has_phrase(passage, phrase))
    return replace(brief, request=brief.request.model_copy(update={"edit": passage, "keep": keep}))


def _in_need(jobs: dict[Span, Restyling]) -> dict[Span, Restyling]:
    """The other sentences stay word for word. Where none is known to need the change, the model decides."""
    least = max([0.0, *(job.need for job in jobs.values())]) * NEEDY_SHARE
    needy = {span: job for span, job in jobs.items() if job.need > least}
    if needy:
        return needy
    for job in jobs.values():
        job.is_required = False
    return {span: job for span, job in jobs.items() if job.may_need}


def _renamed(text: str, old: str, new: str) -> str:
    article = "The " * old.startswith("The ")
    for start, end in reversed(exact_spans(text)):
        if text[start:end] == old or (text[:end].endswith(old) and text[start:end] == old.removeprefix(article)):
            text = text[: end - len(old)] + new + text[end:]
    return text
