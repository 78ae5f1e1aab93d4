"""Our backbone and our adapters with no diffusion: the encoder reads the prompt and the decoder writes."""

from collections.abc import Sequence

from torch import Tensor, nn
from transformers import BartForConditionalGeneration

from promptdiffusion.model.pretrained import load_pretrained
from promptdiffusion.model.runtime import Runtime
from promptdiffusion.paper.config import CodecConfig
from promptdiffusion.paper.lora import AdaptedLinear
from promptdiffusion.research.baselines.config import RivalConfig
from promptdiffusion.research.baselines.fine_tuned import IGNORED, FineTuned, Pair, Shortlist
from promptdiffusion.settings import Sampling


class PlainBart(FineTuned):
    learning_rate = 1e-3
    min_p = Sampling().min_p

    def __init__(self, config: RivalConfig, runtime: Runtime) -> None:
        super().__init__(config, runtime)
        self.model, self.tokenizer = load_pretrained(
            str(config.pretrained), BartForConditionalGeneration, runtime.dtype
        )
        self.model.to(runtime.device).requires_grad_(False)
        for parent in list(self.model.model.decoder.layers.modules()):
            for name, layer in parent.named_children():
                if isinstance(layer, nn.Linear):
                    setattr(parent, name, AdaptedLinear(CodecConfig().lora_rank, layer))
        self.model.lm_head = Shortlist(self.model.get_input_embeddings().weight)
        self._prefix = [self.tokenizer.eos_token_id, self.tokenizer.bos_token_id]

    def finish(self) -> None:
        for layer in self.modules():
            if isinstance(layer, AdaptedLinear):
                layer.merge()

    def states(self, pairs: Sequence[Pair]) -> tuple[Tensor, Tensor]:
        inputs = self._prompts([pair.prompt for pair in pairs])
        tokens = self.padded([self._prefix + pair.text[:-1] for pair in pairs], self.tokenizer.pad_token_id)
        states = self.model.model(**inputs, decoder_input_ids=tokens, use_cache=False).last_hidden_state
        return states[:, 1:], self.padded([pair.text for pair in pairs], IGNORED)

    def opening(self, prompts: Sequence[list[int]]) -> tuple[dict[str, Tensor], int]:
        prefixes = self.padded([self._prefix] * len(prompts), IGNORED)
        return self._prompts(prompts) | {"decoder_input_ids": prefixes}, len(self._prefix)

    def _prompts(self, prompts: Sequence[list[int]]) -> dict[str, Tensor]:
        start, end, pad = self.tokenizer.bos_token_id, self.tokenizer.eos_token_id, self.tokenizer.pad_token_id
        tokens = self.padded([[start, *prompt, end] for prompt in prompts], pad)
        return {"input_ids": tokens, "attention_mask": (tokens != pad).long()}
