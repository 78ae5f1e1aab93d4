"""What all rivals have in common."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from promptdiffusion.model.runtime import Runtime
from promptdiffusion.request import Request
from promptdiffusion.research.baselines.config import Kind, RivalConfig, Shape
from promptdiffusion.research.baselines.goals import Goal
from promptdiffusion.research.baselines.texts import TaggedText
from promptdiffusion.research.baselines.vocabulary import Vocabulary
from promptdiffusion.seeds import derive_seed
from promptdiffusion.settings import Sampling
from promptdiffusion.training.batches import MixedOrder
from promptdiffusion.training.optimizers import muon_and_adam

PROSE_POSITIONS, PROSE_WORDS = 64, 5000
# At least. With 128 learned numbers, the rounding loss's chances are denormal floats, which a CPU multiplies slowly.
PROSE_VECTOR_WIDTH = 32
LARGE_WIDTH, LARGE_LAYERS, LARGE_BATCHES, LARGE_VECTOR_WIDTH = 256, 6, 4, 128

Loss = Callable[[list[Any], torch.Generator], Tensor]  # of a batch


@dataclass(frozen=True)
class Stage:
    name: str  # also the rival's attribute that holds what is trained
    share: float  # of the training time
    order: MixedOrder[Any]
    loss: Loss
    optimizers: Callable[[nn.Module], list[Optimizer]]


class Rival(nn.Module):
    """A `TextGenerator`. It expects requests that its catalogue has resolved."""

    def __init__(self, config: RivalConfig, runtime: Runtime) -> None:
        super().__init__()
        self.config, self.runtime = config, runtime
        self.vocabulary = Vocabulary(config.words, config.catalogue.domains)  # empty where it has a tokenizer

    @property
    def encodes_texts(self) -> bool:
        """Whether `fit` is so slow that the budget must limit its texts."""
        return False

    def fit(self, texts: Sequence[TaggedText]) -> None:
        """Compute what needs no gradient."""

    def checks(self, texts: Sequence[TaggedText]) -> dict[str, float]:
        """Figures for the training record, which tell a weak rival from a broken one."""
        return {}

    def stages(self, texts: Sequence[TaggedText], seed: int) -> list[Stage]:
        raise NotImplementedError

    def stage(
        self, name: str, share: float, loss: Loss, texts: Sequence[TaggedText], seed: int, rate: float = 3e-3
    ) -> Stage:
        """For a network that is trained from scratch. Each domain has steps in proportion to its tokens."""
        groups = []
        for domain in sorted({text.source.domain for text in texts}):
            own = [text for text in texts if text.source.domain == domain]
            lengths = [*map(self.tokens_of, own)]
            groups.append((own, lengths, float(sum(lengths))))
        order = MixedOrder(groups, self.config.shape.batch_tokens, derive_seed(seed, name))
        return Stage(name, share, order, loss, partial(muon_and_adam, learning_rate=rate))

    def tokens_of(self, text: TaggedText) -> int:
        return len(text.words) + 2

    def finish(self) -> None:
        """Called when it will train no more."""

    def write_alike(self, goals: Sequence[Goal], seeds: Sequence[int], sampling: Sampling) -> list[str]:
        """The goals are of one kind."""
        raise NotImplementedError

    @torch.no_grad()
    def write(self, requests: Sequence[Request], seeds: Sequence[int]) -> list[str]:
        goals, texts = [Goal.of(request, self.config) for request in requests], dict[int, str]()
        for kind, sampling in self.config.steering.items():
            if rows := [row for row, goal in enumerate(goals) if goal.kind == kind]:
                with self.runtime.autocast():
                    written = self.write_alike([goals[row] for row in rows], [seeds[row] for row in rows], sampling)
                texts.update(zip(rows, written, strict=True))
        return [texts[row] for row in range(len(goals))]

    def own_tensors(self) -> Mapping[str, Tensor]:
        """All but the pretrained weights that stay as they were."""
        frozen = {name for name, weight in self.named_parameters(remove_duplicate=False) if not weight.requires_grad}
        return {name: tensor for name, tensor in self.state_dict().items() if name not in frozen}


@dataclass(frozen=True)
class System:
    """A rival as the command line and the comparison know it. `systems.py` lists them."""

    name: str
    title: str
    build: Callable[[RivalConfig, Runtime], Rival]
    shape: Shape  # for E2E
    steering: Mapping[Kind, Sampling]
    strengths: Mapping[Kind, tuple[float, ...]] = field(default_factory=dict)  # of guidance, to choose among on dev
    pretrained: str | None = None
    has_words: bool = True  # a vocabulary of its own; else it has a pretrained tokenizer
    weights_of: str | None = None  # the system whose training serves this one too
    is_reconstruction: bool = False

    @property
    def trained_as(self) -> str:
        return self.weights_of or self.name

    def shape_for(self, has_records: bool) -> Shape:
        vector_width = max(self.shape.vector_width, PROSE_VECTOR_WIDTH)
        prose = {"positions": PROSE_POSITIONS, "words": PROSE_WORDS, "vector_width": vector_width}
        return self.shape if has_records else self.shape.model_copy(update=prose)

    def large_shape_for(self, has_records: bool) -> Shape:
        """For a GPU, which the usual shape would leave idle."""
        shape = self.shape_for(has_records)
        large = {"width": LARGE_WIDTH, "layers": LARGE_LAYERS, "batch_tokens": LARGE_BATCHES * shape.batch_tokens}
        return shape.model_copy(update=large | ({} if has_records else {"vector_width": LARGE_VECTOR_WIDTH}))
