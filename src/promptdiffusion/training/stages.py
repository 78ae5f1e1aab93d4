"""A fresh model for a corpus, and the objective of each of its stages."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import torch

from promptdiffusion.data.e2e import DOMAIN
from promptdiffusion.model import Model, ModelConfig
from promptdiffusion.models.backbone import Backbone
from promptdiffusion.models.prompt_encoder import PromptEncoder
from promptdiffusion.prompts.catalogue import Catalogue
from promptdiffusion.prompts.prompt import clause
from promptdiffusion.prompts.request import Request
from promptdiffusion.sampling import DiffusionWriter
from promptdiffusion.seeds import derive_seed
from promptdiffusion.settings import Settings
from promptdiffusion.training.codec_objective import DecoderObjective, LatentObjective, ReadOuts
from promptdiffusion.training.denoiser_objective import DenoiserObjective, encode_targets
from promptdiffusion.training.encoded_corpus import EncodedText
from promptdiffusion.training.loop import Objective
from promptdiffusion.training.prompt_draws import PromptDraws
from promptdiffusion.training.recipes import Recipe

STATISTICS_TEXTS = 1000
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
        catalogue = _catalogue(train, backbone)
        config = ModelConfig(
            backbone=backbone.name,
            codec=recipe.codec,
            denoiser=recipe.denoiser,
            catalogue=catalogue,
            defaults=recipe.defaults,
        )
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(derive_seed(seed, "weights"))
            self.model = Model(config, backbone)
            self._fit_statistics()
            torch.manual_seed(derive_seed(seed, "read-outs"))
            self._read_outs = ReadOuts(self.model.codec, catalogue.fields).to(backbone.runtime.device)

    def objective(self, stage: str, *, steps: int | None = None, texts: int | None = None) -> Objective:
        """Call it when the stage begins: the denoiser's targets come from the codec as it then is."""
        model, train, recipe = self.model, self._train[:texts], getattr(self._recipe.stages, stage)
        recipe = recipe.model_copy(update={"steps": steps or recipe.steps})
        if stage == "latent":
            return LatentObjective(model.codec, self._read_outs, train, self._validation, recipe, self._seed)
        if stage == "decoder":
            return DecoderObjective(model.codec, train, self._validation, recipe, self._seed)
        device = model.backbone.runtime.device
        examples = {
            text.source.text: torch.tensor(text.states, device=device).float().mean(0)
            for text in train
            if not text.source.is_variant
        }
        joined = model.config.denoiser.prompt_style == "joined"
        return DenoiserObjective(
            model.denoiser,
            PromptEncoder(model.backbone, model.config.codec.max_tokens, joined=joined, known=examples),
            PromptDraws([text.source for text in train], DOMAIN),
            encode_targets(model.codec, train),
            encode_targets(model.codec, self._validation),
            recipe,
            self._seed,
            self._sample,
        )

    def _sample(self) -> str:
        attributes = dict(list(self._train[0].source.stated.items())[:2])
        texts = DiffusionWriter(self.model, Settings()).write([Request(attributes=attributes)] * 2, [0, 1])
        return "\n  ".join([", ".join(clause(*attribute) for attribute in attributes.items()), *texts])

    def _fit_statistics(self) -> None:
        model = self.model
        states = torch.cat([torch.tensor(text.states) for text in self._train[:STATISTICS_TEXTS]]).float()
        model.codec.encoder.standardise.fit(states)
        seen = {token for text in self._train for token in text.ids} | {model.backbone.end_id}
        model.codec.decoder.seen_tokens.fill_(False)[sorted(seen)] = True
        fields = model.config.catalogue.fields
        clauses = [model.prompt_encoder.embed(clause(field, value)) for field in fields for value in fields[field]]
        model.denoiser.standardise.fit(
            states if model.config.denoiser.prompt_style == "joined" else torch.stack(clauses)
        )


def _catalogue(texts: Sequence[EncodedText], backbone: Backbone) -> Catalogue:
    values = defaultdict(set, {field: {value} for field, value in DOMAIN.items()})
    for text in texts:
        for field, value in text.source.stated.items():
            values[field].add(value)
    lengths = Counter(backbone.words_so_far(backbone.pad([text.ids for text in texts]))[:, -1].tolist())
    usable = [words for words, count in lengths.items() if count >= USABLE_LENGTH_SHARE * len(texts)]
    fields = {field: tuple(sorted(values[field])) for field in sorted(values)}
    return Catalogue(fields=fields, min_words=min(usable), max_words=max(usable))
