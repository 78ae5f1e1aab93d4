"""A request as the one control that a rival follows."""

import random
from dataclasses import dataclass

from promptdiffusion.errors import PromptDiffusionError
from promptdiffusion.paper.catalogue import DOMAIN_FIELD
from promptdiffusion.request import Request
from promptdiffusion.research.baselines.config import Kind, RivalConfig
from promptdiffusion.research.baselines.texts import TaggedText, lower_words

_FLAGS = {"attribute": "one --set FIELD=VALUE", "pos": "--pos", "length": "--length", "edit": "a text to edit"}


@dataclass(frozen=True)
class Goal:
    kind: Kind
    domain: str
    attribute: tuple[str, str] = ("", "")
    tags: tuple[str, ...] = ()
    words: int = 0
    original: tuple[str, ...] = ()  # the words to reword

    @classmethod
    def met_by(cls, text: TaggedText, kind: Kind, rng: random.Random) -> "Goal":
        attribute = rng.choice(list(text.source.stated.items())) if kind == "attribute" else ("", "")
        return cls(kind, text.source.domain, attribute, text.tags, len(text.words), text.original)

    @classmethod
    def of(cls, request: Request, config: RivalConfig) -> "Goal":
        """For a request that the rival's catalogue has resolved."""
        domain = next(iter(config.catalogue.domains_for(request)))
        goals = [cls("attribute", domain, pair) for pair in request.attributes.items() if pair[0] != DOMAIN_FIELD]
        if request.word_count:
            goals.append(
                cls("pos" if request.pos else "length", domain, ("", ""), request.pos or (), request.word_count)
            )
        if request.edit:
            goals.append(cls("edit", domain, original=lower_words(request.edit)[: config.shape.positions - 2]))
        others = request.model_dump(exclude_defaults=True, exclude={"attributes", "pos", "length", "edit"})
        if len(goals) != 1 or goals[0].kind not in config.steering or others:
            raise PromptDiffusionError(
                f"This {config.system} model follows exactly one control; "
                f"give {' or '.join(_FLAGS[kind] for kind in config.steering)}, and no other."
            )
        return goals[0]
