"""A model's parts and its config."""

from typing import Any

from pydantic import Field
from torch import nn

from promptdiffusion.models.backbone import Backbone
from promptdiffusion.models.codec import Codec
from promptdiffusion.models.config import CodecConfig, DenoiserConfig, Frozen
from promptdiffusion.models.denoiser import TransformerDenoiser
from promptdiffusion.models.prompt_encoder import PromptEncoder
from promptdiffusion.prompts.catalogue import Catalogue
from promptdiffusion.settings import Defaults


class ModelConfig(Frozen):
    backbone: str
    backbone_fingerprint: str = ""
    codec: CodecConfig
    denoiser: DenoiserConfig
    catalogue: Catalogue
    defaults: Defaults
    # The ids of the tokens in the training texts of records, with spaces between. The fast path writes from them.
    record_tokens: str = Field(default="", pattern=r"^(\d{1,7}( \d{1,7})*)?$")
    training: dict[str, Any] = Field(default_factory=dict)  # how it was made; generation does not read it


class Model(nn.Module):
    """Its state holds what we trained, and nothing of BART's."""

    def __init__(self, config: ModelConfig, backbone: Backbone, card: str = "") -> None:
        super().__init__()
        self.config, self.backbone, self.card, self.is_fast = config, backbone, card, False
        self.codec = Codec(config.codec, backbone)
        self.denoiser = TransformerDenoiser(config.denoiser, config.codec, backbone.width)
        joined = config.denoiser.prompt_style == "joined"
        self.prompt_encoder = PromptEncoder(self.codec, joined=joined)
        self.to(backbone.runtime.device)

    def for_generation(self, *, fast: bool = False) -> "Model":
        """It no longer trains afterwards."""
        self.is_fast = fast
        self.codec.decoder.merge_adapters(int8=fast)
        if fast and self.config.record_tokens:
            self.codec.decoder.set_shortlist(map(int, self.config.record_tokens.split()))
        # Not frozen: autocast keeps its cast of a weight only if that weight could take a gradient.
        return self.eval()
