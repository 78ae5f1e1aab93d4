"""A request as the one control that a rival follows."""

from dataclasses import dataclass

from promptdiffusion.errors import PromptDiffusionError
from promptdiffusion.paper.catalogue import DOMAIN_FIELD
from promptdiffusion.request import Request
from promptdiffusion.research.baselines.config import Kind, RivalConfig

_FLAGS = {"attribute": "one --set FIELD=VALUE", "pos": "--pos", "length": "--length"}


@dataclass(frozen=True)
class Goal:
    kind: Kind
    domain: str
    attribute: tuple[str, str] = ("", "")
    tags: tuple[str, ...] = ()
    words: int = 0

    @classmethod
    def of(cls, request: Request, config: RivalConfig) -> "Goal":
        """For a request that the rival's catalogue has resolved."""
        domain = next(iter(config.catalogue.domains_for(request)))
        goals = [cls("attribute", domain, pair) for pair in request.attributes.items() if pair[0] != DOMAIN_FIELD]
        if request.word_count:
            goals.append(
                cls("pos" if request.pos else "length", domain, ("", ""), request.pos or (), request.word_count)
            )
        others = request.model_dump(exclude_defaults=True, exclude={"attributes", "pos", "length"})
        if len(goals) != 1 or goals[0].kind not in config.steering or others:
            raise PromptDiffusionError(
                f"This {config.system} model follows exactly one control; "
                f"give {' or '.join(_FLAGS[kind] for kind in config.steering)}, and no other."
            )
        return goals[0]
