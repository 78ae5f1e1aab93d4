"""A model's parts."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache, partial

import torch
from torch import Tensor, nn

from promptdiffusion.model.backbone import PADDING, Backbone, EncodedPrompts
from promptdiffusion.model.config import ModelConfig
from promptdiffusion.model.decoder import Decoder
from promptdiffusion.model.denoiser import PlanDenoiser
from promptdiffusion.model.outside_models import EntailmentModel
from promptdiffusion.model.planner import Planner
from promptdiffusion.model.runtime import Runtime


class Model(nn.Module):
    def __init__(
        self,
        config: ModelConfig,
        runtime: Runtime,
        card: str = "",
        backbone: str | None = None,
        embedder: str | None = None,
    ) -> None:
        """`backbone` and `embedder` are other places to find the pretrained models that the config names."""
        super().__init__()
        self.config, self.card, self.is_fast = config, card, False
        self.backbone = Backbone(backbone or config.backbone, config.shape.lora_rank, runtime)
        self.planner = Planner(embedder or config.embedder, runtime)
        self.denoiser = PlanDenoiser(config.shape, self.backbone.width, self.planner.width)
        self.decoder = Decoder(config.shape, self.backbone, self.planner.width)
        # Loaded by the first edit, and in fp32, so that its verdicts are the same on every device.
        self.checker = lru_cache(1)(partial(EntailmentModel, runtime=replace(runtime, dtype=torch.float32)))
        self.to(runtime.device).eval()

    @property
    def plan_shape(self) -> tuple[int, int]:
        return 1, self.planner.width

    def own_state(self) -> dict[str, Tensor]:
        """What we trained or fitted, and nothing of the pretrained models'."""
        return {n: t for n, t in self.state_dict().items() if not n.startswith("backbone.") or ".lora_" in n}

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

    def for_generation(self, *, fast: bool = False) -> "Model":
        """It no longer trains afterwards."""
        self.is_fast = fast
        self.backbone.merge_adapters()
        return self
