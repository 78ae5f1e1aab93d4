"""A rival's folder. It has the same three files as a model of ours."""

from dataclasses import dataclass, replace
from pathlib import Path

import safetensors.torch
import torch
from safetensors import SafetensorError

from promptdiffusion.errors import PromptDiffusionError
from promptdiffusion.model.runtime import Runtime, is_out_of_memory
from promptdiffusion.research.baselines.config import RivalConfig
from promptdiffusion.research.baselines.rival import Rival, System
from promptdiffusion.research.baselines.systems import find_system
from promptdiffusion.storage import CONFIG, WEIGHTS, open_folder, rival_in


@dataclass(frozen=True)
class RivalFolder:
    path: Path
    config: RivalConfig
    card: str
    weights_sha256: str

    @classmethod
    def open(cls, path: Path | None, system: str | None = None) -> "RivalFolder":
        """`system` may name another way to use the same weights, as `gpt2-beam` does for `gpt2`."""
        wanted = None if system is None else find_system(system)
        if path is None or rival_in(path) is None:
            raise PromptDiffusionError(
                (f"{path} holds a model of ours, not a rival; " if path else "No rival's weights are shipped; ")
                + f"run train --system {wanted.name if wanted else 'NAME'} --out DIR, and give that folder."
            )
        folder = cls(path, *open_folder(path, RivalConfig))
        held = find_system(folder.config.system)
        if wanted is None or wanted is held:
            return folder
        if wanted.trained_as != held.trained_as:
            raise PromptDiffusionError(f"{path} holds {held.name}, not {wanted.name}; change --system or --model.")
        return folder.used_as(wanted)

    def used_as(self, system: System) -> "RivalFolder":
        """With the system's present settings in place of the stored ones."""
        steering = {kind: system.steering[kind] for kind in self.config.steering}
        return replace(self, config=self.config.model_copy(update={"system": system.name, "steering": steering}))

    def load(self, runtime: Runtime, pretrained: str | None = None) -> Rival:
        if pretrained and not self.config.pretrained:
            raise PromptDiffusionError(f"{self.config.system} was trained from scratch; leave out --backbone.")
        config = self.config.model_copy(update={"pretrained": pretrained or self.config.pretrained})
        rival = build(config, runtime, seed=0)
        self.restore(rival)
        rival.finish()
        return rival

    def restore(self, rival: Rival, part: str = "") -> None:
        try:
            saved = safetensors.torch.load_file(self.path / WEIGHTS)
            rival.load_state_dict({n: saved[n] for n in rival.own_tensors() if n.startswith(part)}, strict=False)
        except (SafetensorError, KeyError, RuntimeError) as error:
            if is_out_of_memory(error):
                raise
            raise PromptDiffusionError(
                f"The weights in {self.path} do not fit its {CONFIG} or the pretrained model; "
                "restore the folder, and use the --backbone that it was trained on."
            ) from None


def build(config: RivalConfig, runtime: Runtime, seed: int) -> Rival:
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        return find_system(config.system).build(config, runtime).to(runtime.device).eval()
