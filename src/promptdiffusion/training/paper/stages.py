"""A model to train, and the objective of each of its stages."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import torch

from promptdiffusion.data.e2e_variants import PLACEHOLDERS
from promptdiffusion.data.own_table import label_of
from promptdiffusion.paper.backbone import Backbone
from promptdiffusion.paper.catalogue import DOMAIN_FIELD, Catalogue, Domain
from promptdiffusion.paper.model import PaperConfig, PaperModel
from promptdiffusion.paper.prompt import clause
from promptdiffusion.paper.writer import PaperWriter
from promptdiffusion.request import Request
from promptdiffusion.seeds import derive_seed
from promptdiffusion.settings import Settings
from promptdiffusion.training.loop import Objective
from promptdiffusion.training.paper.codec_objective import DecoderObjective, LatentObjective, ReadOuts
from promptdiffusion.training.paper.denoiser_objective import DenoiserObjective
from promptdiffusion.training.paper.encoded_corpus import OWN_TEXTS, EncodedText, by_corpus
from promptdiffusion.training.paper.job import Job, Stage
from promptdiffusion.training.paper.plans import Plans
from promptdiffusion.training.paper.prompt_draws import PromptDraws
from promptdiffusion.training.paper.recipes import Recipe

NEIGHBOUR_BLOCK, OWN_NEIGHBOUR_BLOCK = 50_000, 4096
STATISTICS_TEXTS = 12_000
FEWEST_CLAUSES = 3
USABLE_LENGTH_SHARE = 0.001  # a length is offered if this share of the texts have it


class StagedModel:
    """A model of the paper's form, with the texts and the objective of each of its stages."""

    def __init__(
        self,
        recipe: Recipe,
        backbone: Backbone,
        train: Sequence[EncodedText],
        validation: Sequence[EncodedText],
        seed: int,
        start: PaperModel | None = None,
    ) -> None:
        self._recipe, self._train, self._validation, self._seed = recipe, train, validation, seed
        catalogue = _catalogue(train)
        domains = {name: sampling for name, sampling in recipe.defaults.domains.items() if name in catalogue.domains}
        config = PaperConfig(
            backbone=backbone.name,
            backbone_fingerprint=backbone.fingerprint,
            codec=recipe.codec,
            denoiser=recipe.denoiser,
            catalogue=catalogue,
            defaults=recipe.defaults.model_copy(update={"domains": domains}),
            record_tokens=" ".join(map(str, sorted({id_ for text in train if text.source.record for id_ in text.ids}))),
        )
        if start is not None:
            self.model, start.config = start, config
            self._fit_clauses()
            return
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(derive_seed(seed, "weights"))
            self.model = PaperModel(config, backbone)
            self._fit_statistics()
            torch.manual_seed(derive_seed(seed, "read-outs"))
            self._read_outs = ReadOuts(self.model.codec, _values(train)).to(backbone.runtime.device)

    @classmethod
    def of(cls, job: Job, train: Sequence[EncodedText], validation: Sequence[EncodedText], seed: int) -> "StagedModel":
        donor = job.donor.load_on(job.backbone) if job.donor else None
        staged = cls(job.recipe, job.backbone, train, validation, seed, donor if job.adapts else None)
        if donor is not None and not job.adapts:
            staged.model.codec.load_state_dict(donor.codec.state_dict())
        return staged

    def objective(self, name: str, *, steps: int | None = None, texts: int | None = None) -> Objective:
        """Call it when the stage begins: the denoiser's targets come from the codec as it then is."""
        model, train, recipe = self.model, self._train[:texts], getattr(self._recipe.stages, name)
        recipe = recipe.model_copy(update={"steps": steps or recipe.steps})
        stage = Stage(recipe, train, self._validation, derive_seed(self._seed, name))
        if name == "latent":
            return LatentObjective(model.codec, stage, self._read_outs)
        if name == "decoder":
            return DecoderObjective(model.codec, stage)
        plans, sources = Plans(model.codec, [*train, *self._validation]), [text.source for text in train]
        # E2E says each thing many times over, so a record's neighbours would tell no more than the text itself.
        prose, block = [text for text in sources if not text.record], NEIGHBOUR_BLOCK
        if not sources[0].domain:
            prose, block = sorted(prose, key=label_of), OWN_NEIGHBOUR_BLOCK
        neighbours = plans.nearest([text.text for text in prose], block)
        joined = model.config.denoiser.prompt_style == "joined"
        draws = PromptDraws(sources, neighbours, PLACEHOLDERS, one_example=joined)
        return DenoiserObjective(model, stage, plans, draws, self._sample)

    def _sample(self) -> str:
        attributes = dict(list(self._train[0].source.stated.items())[:2])
        texts = PaperWriter(self.model, Settings()).write([Request(attributes=attributes)] * 2, [0, 1])
        return "\n  ".join([", ".join(clause(*attribute) for attribute in attributes.items()), *texts])

    def _fit_statistics(self) -> None:
        model, device = self.model, self.model.backbone.runtime.device
        # Prose where there is any: E2E's few words would take up components that the learned vectors already cover.
        sample = ([text for text in self._train if not text.source.record] or self._train)[:STATISTICS_TEXTS]
        model.codec.fit([(torch.tensor(t.states, device=device), torch.tensor(t.ids, device=device)) for t in sample])
        model.denoiser.standardise.load_state_dict(model.codec.encoder.standardise.state_dict())
        self._fit_clauses()

    def _fit_clauses(self) -> None:
        """The clauses of one column are much alike. Scaled to their own spread, they are far easier to tell apart."""
        model, fields = self.model, self.model.config.catalogue.fields
        clauses = [clause(field, value) for field in fields for value in fields[field]]
        if model.config.denoiser.prompt_style != "joined" and len(clauses) >= FEWEST_CLAUSES:
            model.denoiser.standardise.fit(torch.stack([*map(model.prompt_encoder.embed, clauses)]))


def _values(texts: Sequence[EncodedText]) -> dict[str, tuple[str, ...]]:
    values = defaultdict(set)
    for text in texts:
        domain = {DOMAIN_FIELD: text.source.domain} if text.source.domain else {}
        for field, value in (text.source.stated | domain).items():
            values[field].add(value)
    return {field: tuple(sorted(values[field])) for field in sorted(values)}


def _catalogue(texts: Sequence[EncodedText]) -> Catalogue:
    domains, values = {}, _values(texts)
    for own in by_corpus(texts).values():
        lengths, first = Counter(text.words for text in own), own[0].source
        usable = [words for words, count in lengths.items() if count >= USABLE_LENGTH_SHARE * len(own)]
        domains[first.domain or OWN_TEXTS] = Domain(
            fields=tuple(field for field in _values(own) if field != DOMAIN_FIELD or not first.domain),
            has_records=bool(first.record),
            min_words=min(usable),
            max_words=max(usable),
            has_tags=any(text.tags for text in own),
        )
    has_records = any(domain.has_records for domain in domains.values())
    placeholders = {
        field: word for field, word in PLACEHOLDERS.items() if has_records and word in values.get(field, ())
    }
    fields = {field: tuple(v for v in known if v != placeholders.get(field)) for field, known in values.items()}
    return Catalogue(fields=fields, domains=domains, placeholders=placeholders)
