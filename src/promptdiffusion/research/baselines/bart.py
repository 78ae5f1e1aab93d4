"""Our backbone and our adapters with no diffusion: the encoder reads the prompt and the decoder writes."""

from collections.abc import Mapping, Sequence

from peft.tuners.lora import LoraLayer
from torch import Tensor
from transformers import BartForConditionalGeneration

from promptdiffusion.model.pretrained import load_pretrained
from promptdiffusion.model.runtime import Runtime
from promptdiffusion.paper.adapters import adapter_weights, add_adapters, merge_adapters
from promptdiffusion.paper.config import CodecConfig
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
        add_adapters(self.model.model.decoder, CodecConfig().lora_rank)
        for layer in [layer for layer in self.model.modules() if isinstance(layer, LoraLayer)]:
            for name, weight in adapter_weights(layer).items():
                setattr(layer, name, weight)  # the name that folders and checkpoints know it by
        self.model.lm_head = Shortlist(self.model.get_input_embeddings().weight)
        self._prefix = [self.tokenizer.eos_token_id, self.tokenizer.bos_token_id]

    def finish(self) -> None:
        merge_adapters(self.model)

    def own_tensors(self) -> Mapping[str, Tensor]:
        return {name: tensor for name, tensor in super().own_tensors().items() if ".lora_" not in name}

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
