"""A model's parts."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache, partial

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, pad

from promptdiffusion.model.backbone import PADDING, Attended, Backbone, EncodedPrompts, Nudges, padded
from promptdiffusion.model.config import ModelConfig
from promptdiffusion.model.decoder import Decoder
from promptdiffusion.model.denoiser import PlanDenoiser
from promptdiffusion.model.outside_models import EntailmentModel
from promptdiffusion.model.planner import Embedder, Planner
from promptdiffusion.model.runtime import Runtime


class Model(nn.Module):
    def __init__(self, config: ModelConfig, backbone: Backbone, embedder: Embedder, card: str = "") -> None:
        super().__init__()
        runtime, self.config, self.card, self.is_fast = backbone.runtime, config, card, False
        self.backbone, self.planner = backbone, Planner(embedder)
        self.merged_adapters: dict[str, Tensor] = {}  # those of a converted backbone, which holds none to save
        self.denoiser = PlanDenoiser(config.shape, self.backbone.width, self.planner.width)
        self.decoder = Decoder(config.shape, self.backbone, self.planner.width)
        # Loaded by the first edit, and in fp32, so that its verdicts are the same on every device.
        self.checker = lru_cache(1)(partial(EntailmentModel, runtime=replace(runtime, dtype=torch.float32)))
        self.to(runtime.device).eval()

    @classmethod
    def trainable(
        cls, config: ModelConfig, runtime: Runtime, card: str = "", backbone: str = "", embedder: str = ""
    ) -> "Model":
        """`backbone` and `embedder` are other places to find the pretrained models that the config names."""
        from promptdiffusion.model.adapted import AdaptedBackbone, PretrainedEmbedder  # slow to import

        adapted = AdaptedBackbone(backbone or config.backbone, config.shape.lora_rank, runtime)
        return cls(config, adapted, PretrainedEmbedder(embedder or config.embedder, runtime), card)

    @property
    def plan_shape(self) -> tuple[int, int]:
        return 1, self.planner.width

    def own_state(self) -> dict[str, Tensor]:
        """What we trained or fitted, and nothing of the pretrained models'."""
        own = {n: t for n, t in self.state_dict().items() if not n.startswith("backbone.") or ".lora_" in n}
        return self.merged_adapters | own

    def load_own_state(self, state: dict[str, Tensor]) -> None:
        is_same_backbone = self.config.backbone_fingerprint in ("", self.backbone.fingerprint)
        if not is_same_backbone or state.keys() != self.own_state().keys():
            raise RuntimeError("the weights are another model's")
        self.load_state_dict(state, strict=False)

    def read(self, tokens: Tensor, anchor_ids: Sequence[Sequence[int]], anchor_weights: Tensor) -> EncodedPrompts:
        """From padded prompts `[B, P]`, some texts, and the weight `[B, texts]` of each in each prompt's anchor."""
        device = self.backbone.runtime.device
        plans, tokens = self.planner(anchor_ids)[:, 0], tokens.to(device)
        with torch.autocast(device.type, enabled=False):
            anchor = (anchor_weights.to(device) @ plans)[:, None]
        return EncodedPrompts(self.backbone.encode(tokens), (tokens != PADDING).long(), anchor)

    @torch.no_grad()
    def answer_losses(self, question: str, answers: Sequence[str]) -> list[float]:
        """Each answer's negative log-likelihood with no plan. An instruction-tuned backbone still answers questions."""
        backbone, vocabulary, device = self.backbone, self.backbone.vocabulary, self.backbone.runtime.device
        hidden = vocabulary.hidden_in(question)
        targets = padded([vocabulary.encode(answer, hidden) for answer in answers]).to(device)
        with backbone.runtime.autocast():
            states = backbone.encode(padded([vocabulary.encode(question, hidden)]).to(device))
            states, none = states.expand(len(answers), -1, -1), states.new_zeros(*targets.shape, backbone.width)
            attended = Attended(states[:, :0], states, torch.ones_like(states[..., 0], dtype=torch.bool))
            scores = backbone.scores(self.inputs_for(targets), attended, Nudges(none, self.decoder.gains, none))
            logits = self.decoder.logits(scores).float()
        return cross_entropy(logits.mT, targets, ignore_index=PADDING, reduction="none").sum(1).tolist()

    def inputs_for(self, targets: Tensor) -> Tensor:
        """The token before each of these padded ones."""
        return pad(targets[:, :-1], (1, 0), value=self.backbone.start_id).masked_fill(targets == PADDING, PADDING)

    def for_generation(self, *, fast: bool = False) -> "Model":
        """It no longer trains afterwards."""
        self.is_fast = fast
        self.backbone.merge_adapters()
        return self
