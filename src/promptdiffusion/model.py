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
    training: dict[str, Any] = Field(default_factory=dict)  # how it was made; generation does not read it


class Model(nn.Module):
    """Its state holds what we trained, and nothing of BART's."""

    def __init__(self, config: ModelConfig, backbone: Backbone, card: str = "") -> None:
        super().__init__()
        self.config, self.backbone, self.card = config, backbone, card
        self.codec = Codec(config.codec, backbone)
        self.denoiser = TransformerDenoiser(config.denoiser, config.codec, backbone.width)
        joined = config.denoiser.prompt_style == "joined"
        self.prompt_encoder = PromptEncoder(self.codec, joined=joined)
        self.to(backbone.runtime.device)
