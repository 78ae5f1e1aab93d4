"""One draft for each request: prompt, plan, text."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain
from random import Random
from typing import NamedTuple, TypeVar

import torch
from torch import Tensor

from promptdiffusion.controls import examples, facts, fill, instruction, prompt_for
from promptdiffusion.controls.control import Brief
from promptdiffusion.diffusion.process import add_noise
from promptdiffusion.diffusion.samplers import estimate
from promptdiffusion.metrics.claims import respelt
from promptdiffusion.model.decoder import PLAN_LOG_SNR, Form
from promptdiffusion.model.model import Model
from promptdiffusion.model.search import Slot, search
from promptdiffusion.model.vocabulary import Vocabulary
from promptdiffusion.progress import notify
from promptdiffusion.request import Request
from promptdiffusion.seeds import derive_seed, seeded_generator
from promptdiffusion.settings import Sampling, Settings
from promptdiffusion.writing.planning import PURE_NOISE, Steps, draw_plans, encoded
from promptdiffusion.writing.prompting import hidden_for
from promptdiffusion.writing.scoring import surprises
from promptdiffusion.writing.steering import SHOWN_ROWS, details_of, fit_of, terms_of, typical_rows

T = TypeVar("T")

FEWEST_FAST_STEPS = 4
MOST_WATCHED_STEPS = 16
GUIDED_LOG_SNR, GUIDED_DRAFTS = 1.0, 4
USUAL_STRENGTH = 0.5  # of a rewording
_BLENDING = {"closeness": 0.7, "drafts": 8}  # a step must stay near its own place between the ends
_ON_THE_SUBJECT = {"plan_log_snr": 2.0, "noise_scale": 0.3}  # or a missing sentence is a stock one
_BLANK = Brief(Request(), {}, {})


class Order(NamedTuple):
    brief: Brief
    seed: int
    sampling: Sampling
    forced: tuple[str, ...] = ()  # strings that the text may not end without
    cuts: tuple[tuple[int, float], ...] = ()  # places in an edit's source, each with a penalty on copying past it
    plan: Tensor | None = None  # `[1, D]`, in place of the one that the denoiser would draw


class Writer:
    """A `TextGenerator` that checks nothing."""

    def __init__(self, model: Model, settings: Settings) -> None:
        self.model, self._settings = model, settings
        self._typical = typical_rows(settings.guides) if settings.guides else []
        self._terms = terms_of(self._typical)

    def write(self, requests: Sequence[Request], seeds: Sequence[int]) -> list[str]:
        briefs = [self.brief(request, seed) for request, seed in zip(requests, seeds, strict=True)]
        return self.drafts(
            [Order(brief, seed, self.sampling(brief)) for brief, seed in zip(briefs, seeds, strict=True)]
        )

    def brief(self, request: Request, seed: int) -> Brief:
        """To avoid a class is to take one of the others."""
        classes, instead = self.model.config.classes, {}
        for field, avoided in request.avoid.items():
            others = [value for value in classes.get(field, ()) if value not in avoided]
            if others and len(others) < len(classes[field]) and field not in request.attributes:
                instead[field] = others[derive_seed(seed, field) % len(others)]
        if request.prompt and not request.edit:
            request = request.model_copy(update={"prompt": instruction.in_first_person(request.prompt)})
        private: tuple[str, ...] = ()
        # From a plan alone, the decoder writes vague small talk. It needs words, which the guides' table has.
        if self._typical and not (request.prompt or request.attributes or request.texts or request.fill):
            rows = Random(seed).sample(self._typical, min(SHOWN_ROWS, len(self._typical)))
            private = details_of(rows, [*request.keep, *self._terms])
            request = request.model_copy(update={"examples": tuple(rows)})
        brief = Brief.of(request, classes)
        return replace(brief, labels=brief.labels | instead, private=private)

    def sampling(self, brief: Brief) -> Sampling:
        request, defaults = brief.request, self.model.config.defaults
        fits = {
            "pos": request.pos,
            "length": request.length,
            "edit": request.edit or request.fill,
            "record": brief.facts and not brief.may_invent,
            "examples": request.examples or request.towards,
            "prompt": request.prompt or request.keep or request.like,
        }
        usual: Sampling = getattr(defaults, next((kind for kind, given in fits.items() if given), "plain"))
        is_rewording = request.edit and not (request.prompt or brief.facts or brief.labels or request.avoid)
        if (strength := USUAL_STRENGTH if is_rewording and request.strength is None else request.strength) is not None:
            usual = usual.model_copy(update={"closeness": 1 - strength})
        if request.towards:
            usual = usual.model_copy(update=_BLENDING)
        if fill.lacks_a_sentence(request.fill or ""):
            usual = usual.model_copy(update=_ON_THE_SUBJECT)
        if any(guide.weight for guide in self._settings.guides):  # they act through the plan alone
            clear = {
                "plan_log_snr": max(usual.plan_log_snr, GUIDED_LOG_SNR),
                "drafts": max(usual.drafts, GUIDED_DRAFTS),
            }
            usual = usual.model_copy(update=clear)
        if self.model.is_fast:
            steps = min(usual.steps, max(usual.steps // 2, FEWEST_FAST_STEPS))
            usual = usual.model_copy(update={"steps": steps, "beams": 1, "drafts": 1})
        return self._settings._over(usual)

    def drafts(self, orders: Sequence[Order]) -> list[str]:
        return [texts[0] for texts in self.alternatives(orders)]

    def alternatives(self, orders: Sequence[Order]) -> list[list[str]]:
        """For each order, the text of every beam, best first."""
        alike: dict[tuple[Sampling, bool], list[int]] = defaultdict(list)
        for index in sorted(range(len(orders)), key=lambda index: len(prompt_for(orders[index].brief))):
            alike[orders[index].sampling, orders[index].plan is None].append(index)
        texts: dict[int, list[str]] = {}
        for (sampling, _), indices in alike.items():
            # Each beam takes a row of memory, so beams count towards the batch size.
            size = max(2 * self._settings.batch_size // max(sampling.beams, 2), 1)
            for start in range(0, len(indices), size):
                batch = indices[start : start + size]
                texts |= zip(batch, self._write_batch([orders[index] for index in batch]), strict=True)
        return [texts[index] for index in range(len(orders))]

    def warn(self, requests: Sequence[Request], own_texts: Sequence[str]) -> None:
        shown = chain(own_texts, (text for r in requests for text in (*r.examples, r.like, r.towards) if text))
        if cut := len({hash(text) for text in shown if len(text.split()) > examples.MOST_WORDS}):
            notify(f"Texts that are cut to the model's limit of {examples.MOST_WORDS} words: {cut:,}.")

    def encode(self, texts: Sequence[str]) -> Tensor:
        return self.model.planner.plans(texts)

    def from_plans(
        self, plans: Tensor, seeds: Sequence[int], log_snr: Tensor | None = None, brief: Brief = _BLANK
    ) -> list[str]:
        """With `log_snr`, the plans are noisy already."""
        exact = self._settings._over(Sampling(noise_scale=0, plan_log_snr=max(PLAN_LOG_SNR), repeat_penalty=5))
        orders = [Order(brief, seed, exact, plan=plan) for seed, plan in zip(seeds, plans, strict=True)]
        return [own[0] for own in self._write_batch(orders, log_snr)]

    def watch(self, request: Request, seed: int) -> list[tuple[float, str, Tensor]]:
        """For each step, the share of noise in its plan, what the decoder makes of that plan, and the plan."""
        brief, seen = self.brief(request, seed), Steps()
        with self._running():
            draw_plans(
                self.model, [brief], encoded(self.model, [brief]), [seed], self.sampling(brief), self._settings, seen
            )
        z_t, levels = map(torch.cat, zip(*seen[:: -(-len(seen) // MOST_WATCHED_STEPS)], strict=True))
        texts = self.from_plans(z_t, [seed] * len(levels), levels.clamp(*PLAN_LOG_SNR), brief)
        return list(zip((-levels).sigmoid().tolist(), texts, z_t.cpu(), strict=True))

    def expected_plans(self, requests: Sequence[Request]) -> Tensor:
        return self._expected([self.brief(request, 0) for request in requests])

    def nearness(self, texts: Sequence[str], briefs: Sequence[Brief]) -> list[float]:
        """The cosine of each text's plan with the plan that the denoiser expects for its brief."""
        distinct = {repr(brief): brief for brief in briefs}
        expected = dict(zip(distinct, self._in_batches(self._expected, [*distinct.values()]), strict=True))
        pairs = zip(self._in_batches(self.encode, texts), briefs, strict=True)
        return [float(torch.cosine_similarity(plan, expected[repr(brief)])) for plan, brief in pairs]

    def guided_fit(self, texts: Sequence[str]) -> list[float]:
        """Each text's weighted log probability of the guides' labels."""
        if not (self._settings.guides and texts):
            return [0.0] * len(texts)
        return fit_of(self._settings.guides, torch.cat(self._in_batches(self.encode, texts)).cpu()).tolist()

    def _in_batches(self, run: Callable[[Sequence[T]], Tensor], items: Sequence[T]) -> list[Tensor]:
        size = self._settings.batch_size
        return [row for start in range(0, len(items), size) for row in run(items[start : start + size])]

    def _expected(self, briefs: Sequence[Brief]) -> Tensor:
        with self._running():
            prompts = encoded(self.model, briefs)
            return estimate(
                self.model.denoiser.bind(prompts), torch.zeros_like(prompts.anchor), torch.tensor(PURE_NOISE)
            )

    def surprise(self, texts: Sequence[str], briefs: Sequence[Brief] | None = None) -> list[float]:
        """Each text's loss a token with no plan: as an answer to its brief or, with none, as any text."""
        return surprises(self.model, texts, briefs or [_BLANK] * len(texts))

    def _write_batch(self, orders: Sequence[Order], log_snr: Tensor | None = None) -> list[list[str]]:
        model, sampling = self.model, orders[0].sampling
        plans = [order.plan for order in orders if order.plan is not None]
        briefs, seeds = [*map(_spellable, orders)], [order.seed for order in orders]
        slots = [_slot(order, brief, model.backbone.vocabulary) for order, brief in zip(orders, briefs, strict=True)]
        with self._running():
            prompts = encoded(model, briefs, [slot.hidden for slot in slots])
            z = torch.stack(plans) if plans else draw_plans(model, briefs, prompts, seeds, sampling, self._settings)
            z = z.to(prompts.anchor)
            if log_snr is None:
                log_snr = z.new_full((len(z),), sampling.plan_log_snr)
                noise = torch.stack([torch.randn(z.shape[1:], generator=seeded_generator(s, "blur")) for s in seeds])
                z = add_noise(z, sampling.noise_scale * noise.to(z), log_snr)
            memory = model.decoder.read(prompts, z, log_snr, Form.of([brief.request for brief in briefs]))
            texts = search(model, memory, slots, sampling)
        return [[_finished(text, order.brief) for text in own] for own, order in zip(texts, orders, strict=True)]

    @contextmanager
    def _running(self) -> Iterator[None]:
        with torch.no_grad(), self.model.backbone.runtime.autocast():
            yield


def _slot(order: Order, brief: Brief, vocabulary: Vocabulary) -> Slot:
    hidden, source, pairs = hidden_for(brief, vocabulary, order.forced), brief.request.edit or "", {}
    ids = [-1, *vocabulary.encode(source, hidden)]
    for place, penalty in order.cuts:
        at = len(vocabulary.encode(source[:place], hidden)) - 1
        pairs[ids[at], ids[min(at + 1, len(ids) - 1)]] = penalty
    return Slot(order.seed, hidden, len(order.forced), tuple((*pair, penalty) for pair, penalty in pairs.items()))


def _spellable(order: Order) -> Brief:
    swaps = {value: other for value, other in facts.stand_ins(order.brief).items() if value not in order.forced}
    return replace(order.brief, facts={field: swaps.get(value, value) for field, value in order.brief.facts.items()})


def _finished(text: str, brief: Brief) -> str:
    for value, stand_in in sorted(facts.stand_ins(brief).items(), key=lambda swap: -len(swap[1])):
        text = text.replace(stand_in, value)
    text = respelt(text, brief.facts.values())
    return fill.filled(text, brief.request.fill) if brief.request.fill else text
