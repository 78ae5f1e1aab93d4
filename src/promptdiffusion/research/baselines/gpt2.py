"""Fine-tuned GPT-2 (Li et al. 2022, section 6.3): the control, a marker, then the text."""

from collections.abc import Sequence

import torch
from torch import Tensor
from transformers import GPT2LMHeadModel

from promptdiffusion.model.pretrained import load_pretrained
from promptdiffusion.model.runtime import Runtime
from promptdiffusion.research.baselines.config import RivalConfig
from promptdiffusion.research.baselines.fine_tuned import IGNORED, FineTuned, Pair, Shortlist


class GPT2(FineTuned):
    learning_rate = 3e-4

    def __init__(self, config: RivalConfig, runtime: Runtime) -> None:
        super().__init__(config, runtime)
        self.model, self.tokenizer = load_pretrained(str(config.pretrained), GPT2LMHeadModel, torch.float32)
        embeddings = self.model.to(runtime.device).get_input_embeddings().requires_grad_(False)
        self.model.lm_head = Shortlist(embeddings.weight)
        self._marker: int = self.tokenizer.eos_token_id

    def states(self, pairs: Sequence[Pair]) -> tuple[Tensor, Tensor]:
        tokens = self.padded([[*pair.prompt, self._marker, *pair.text[:-1]] for pair in pairs], self._marker)
        targets = self.padded([[IGNORED] * len(pair.prompt) + pair.text for pair in pairs], IGNORED)
        return self.model.transformer(tokens, use_cache=False).last_hidden_state, targets

    def opening(self, prompts: Sequence[list[int]]) -> tuple[dict[str, Tensor], int]:
        tokens = self.padded([[*prompt, self._marker] for prompt in prompts], IGNORED, "left")
        return {"input_ids": tokens.clamp(min=0), "attention_mask": (tokens != IGNORED).long()}, tokens.shape[1]
