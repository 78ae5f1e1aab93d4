"""A fresh model for a corpus, and the objective of each of its stages."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import torch

from promptdiffusion.data.e2e_variants import PLACEHOLDERS
from promptdiffusion.model import Model, ModelConfig
from promptdiffusion.models.backbone import Backbone
from promptdiffusion.models.prompt_encoder import PromptEncoder
from promptdiffusion.prompts.catalogue import DOMAIN_FIELD, Catalogue, Domain
from promptdiffusion.prompts.prompt import clause
from promptdiffusion.prompts.request import Request
from promptdiffusion.sampling import DiffusionWriter
from promptdiffusion.seeds import derive_seed
from promptdiffusion.settings import Settings
from promptdiffusion.training.codec_objective import DecoderObjective, LatentObjective, ReadOuts
from promptdiffusion.training.denoiser_objective import DenoiserObjective, encode_targets, nearest_texts
from promptdiffusion.training.encoded_corpus import EncodedText, by_corpus
from promptdiffusion.training.loop import Objective
from promptdiffusion.training.prompt_draws import PromptDraws
from promptdiffusion.training.recipes import Recipe

STATISTICS_TEXTS = 12_000
USABLE_LENGTH_SHARE = 0.001  # a length is offered if this share of the texts have it


class Trainee:
    def __init__(
        self,
        recipe: Recipe,
        backbone: Backbone,
        train: Sequence[EncodedText],
        validation: Sequence[EncodedText],
        seed: int,
    ) -> None:
        self._recipe, self._train, self._validation, self._seed = recipe, train, validation, seed
        config = ModelConfig(
            backbone=backbone.name,
            codec=recipe.codec,
            denoiser=recipe.denoiser,
            catalogue=_catalogue(train, backbone),
            defaults=recipe.defaults,
        )
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(derive_seed(seed, "weights"))
            self.model = Model(config, backbone)
            self._fit_statistics()
            torch.manual_seed(derive_seed(seed, "read-outs"))
            self._read_outs = ReadOuts(self.model.codec, _values(train)).to(backbone.runtime.device)

    def objective(self, stage: str, *, steps: int | None = None, texts: int | None = None) -> Objective:
        """Call it when the stage begins: the denoiser's targets come from the codec as it then is."""
        model, train, recipe = self.model, self._train[:texts], getattr(self._recipe.stages, stage)
        recipe = recipe.model_copy(update={"steps": steps or recipe.steps})
        if stage == "latent":
            return LatentObjective(model.codec, self._read_outs, train, self._validation, recipe, self._seed)
        if stage == "decoder":
            return DecoderObjective(model.codec, train, self._validation, recipe, self._seed)
        targets, validation = encode_targets(model.codec, train), encode_targets(model.codec, self._validation)
        plans = {target.text.source.text: target.plan for target in targets}
        # E2E says each thing many times over, so a record's neighbours would tell no more than the text itself.
        prose = {text.source.text: plans[text.source.text] for text in train if not text.source.record}
        joined = model.config.denoiser.prompt_style == "joined"
        return DenoiserObjective(
            model.denoiser,
            PromptEncoder(model.codec, joined=joined, known_plans=plans),
            PromptDraws(
                [text.source for text in train], nearest_texts(prose) if prose else {}, PLACEHOLDERS, one_example=joined
            ),
            targets,
            validation,
            recipe,
            self._seed,
            self._sample,
        )

    def _sample(self) -> str:
        attributes = dict(list(self._train[0].source.stated.items())[:2])
        texts = DiffusionWriter(self.model, Settings()).write([Request(attributes=attributes)] * 2, [0, 1])
        return "\n  ".join([", ".join(clause(*attribute) for attribute in attributes.items()), *texts])

    def _fit_statistics(self) -> None:
        model, device = self.model, self.model.backbone.runtime.device
        # Prose where there is any: E2E's few words would take up components that the learned vectors already cover.
        sample = ([text for text in self._train if not text.source.record] or self._train)[:STATISTICS_TEXTS]
        model.codec.fit([(torch.tensor(t.states, device=device), torch.tensor(t.ids, device=device)) for t in sample])
        if model.config.denoiser.prompt_style == "joined":
            model.denoiser.standardise.load_state_dict(model.codec.encoder.standardise.state_dict())
            return
        fields = model.config.catalogue.fields
        clauses = [model.prompt_encoder.embed(clause(field, value)) for field in fields for value in fields[field]]
        model.denoiser.standardise.fit(torch.stack(clauses))


def _values(texts: Sequence[EncodedText]) -> dict[str, tuple[str, ...]]:
    values = defaultdict(set)
    for text in texts:
        for field, value in (text.source.stated | {DOMAIN_FIELD: text.source.domain}).items():
            values[field].add(value)
    return {field: tuple(sorted(values[field])) for field in sorted(values)}


def _catalogue(texts: Sequence[EncodedText], backbone: Backbone) -> Catalogue:
    domains, values = {}, _values(texts)
    for own in by_corpus(texts).values():
        lengths = Counter(backbone.words_so_far(backbone.pad([text.ids for text in own]))[:, -1].tolist())
        usable = [words for words, count in lengths.items() if count >= USABLE_LENGTH_SHARE * len(own)]
        domains[own[0].source.domain] = Domain(
            fields=tuple(field for field in _values(own) if field != DOMAIN_FIELD),
            has_records=bool(own[0].source.record),
            min_words=min(usable),
            max_words=max(usable),
        )
    placeholders = {field: word for field, word in PLACEHOLDERS.items() if word in values.get(field, ())}
    fields = {field: tuple(v for v in known if v != placeholders.get(field)) for field, known in values.items()}
    return Catalogue(fields=fields, domains=domains, placeholders=placeholders)
