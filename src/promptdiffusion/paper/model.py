"""A model's parts and its config."""

from typing import Any

from pydantic import Field
from torch import Tensor, nn

from promptdiffusion.paper.backbone import Backbone
from promptdiffusion.paper.catalogue import Catalogue
from promptdiffusion.paper.codec import Codec
from promptdiffusion.paper.config import CodecConfig, Defaults, DenoiserConfig
from promptdiffusion.paper.denoiser import TransformerDenoiser
from promptdiffusion.paper.prompt_encoder import PromptEncoder
from promptdiffusion.settings import Frozen


class PaperConfig(Frozen):
    backbone: str
    backbone_fingerprint: str = ""
    codec: CodecConfig
    denoiser: DenoiserConfig
    catalogue: Catalogue
    defaults: Defaults
    # The ids of the tokens in the training texts of records, with spaces between. The fast path writes from them.
    record_tokens: str = Field(default="", pattern=r"^(\d{1,7}( \d{1,7})*)?$")
    training: dict[str, Any] = Field(default_factory=dict)  # how it was made; generation does not read it


class PaperModel(nn.Module):
    """Its state holds what we trained, and nothing of BART's."""

    def __init__(self, config: PaperConfig, backbone: Backbone, card: str = "") -> None:
        super().__init__()
        self.config, self.backbone, self.card, self.is_fast = config, backbone, card, False
        self.codec = Codec(config.codec, backbone)
        self.denoiser = TransformerDenoiser(config.denoiser, config.codec, backbone.width)
        joined = config.denoiser.prompt_style == "joined"
        self.prompt_encoder = PromptEncoder(self.codec, joined=joined)
        self.to(backbone.runtime.device)

    @property
    def plan_shape(self) -> tuple[int, int]:
        return self.config.codec.plan_vectors, self.config.codec.latent_width

    def own_state(self) -> dict[str, Tensor]:
        return self.state_dict()

    def load_own_state(self, state: dict[str, Tensor]) -> None:
        self.load_state_dict(state)

    def for_generation(self, *, fast: bool = False) -> "PaperModel":
        """It no longer trains afterwards."""
        self.is_fast = fast
        self.codec.decoder.merge_adapters()
        if fast and self.config.record_tokens:
            self.codec.decoder.set_shortlist(map(int, self.config.record_tokens.split()))
        # Not frozen: autocast keeps its cast of a weight only if that weight could take a gradient.
        return self.eval()
