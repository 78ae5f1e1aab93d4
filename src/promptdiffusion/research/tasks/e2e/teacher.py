"""The judge of fluency: GPT-2 fine-tuned on the corpus's training texts."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import torch
from filelock import FileLock
from torch import Tensor
from torch.nn.functional import cross_entropy
from torch.nn.utils.rnn import pad_sequence
from torch.optim import Optimizer
from transformers import AutoModelForCausalLM

from promptdiffusion.files import cache_folder
from promptdiffusion.model.batching import group_by_length
from promptdiffusion.model.pretrained import load_pretrained
from promptdiffusion.model.runtime import Runtime
from promptdiffusion.training.batches import BatchOrder
from promptdiffusion.training.loop import Objective, run_stage
from promptdiffusion.training.processes import Processes

BATCH_TOKENS = 640
_IGNORED = -100


class Teacher(Objective):
    name = "teacher"

    def __init__(self, base: str, train: Sequence[str], validation: Sequence[str], runtime: Runtime) -> None:
        super().__init__()
        model, self._tokenizer = load_pretrained(base, AutoModelForCausalLM, torch.float32)
        self.model = model.to(runtime.device)
        self.model.get_input_embeddings().requires_grad_(False).to(runtime.dtype)
        self._base, self._runtime, self._validation = base, runtime, validation
        self._train = self._tokenize(train)
        self._order = BatchOrder([len(ids) for ids in self._train], BATCH_TOKENS, seed=0)

    def fit(self, steps: int) -> None:
        """Fine-tune once; later calls with the same texts read the cached result."""
        checkpoint = self._checkpoint(steps)
        with FileLock(checkpoint.with_suffix(".lock")):  # a second run waits for the first one's result
            run_stage(self, steps, checkpoint, Processes(self._runtime))

    def forward(self, step: int) -> Tensor:
        return self._losses([self._train[index] for index in self._order[step]]).mean()

    def optimizers(self) -> list[Optimizer]:
        weights = [weight for weight in self.parameters() if weight.requires_grad]
        return [torch.optim.AdamW(weights, lr=2e-4, weight_decay=0.0, fused=True)]

    def review(self) -> str:
        return f"validation loss {torch.tensor(self.score(self._validation)).mean():.3f}"

    @torch.no_grad()
    def score(self, texts: Sequence[str]) -> list[float]:
        """Each text's mean negative log-likelihood a token, its end marker included."""
        ids = self._tokenize(texts)
        scores: dict[int, float] = {}
        for batch in group_by_length(range(len(ids)), [len(row) for row in ids], BATCH_TOKENS):
            with self._runtime.autocast():
                scores |= dict(zip(batch, self._losses([ids[index] for index in batch]).tolist(), strict=True))
        return [scores[index] for index in range(len(ids))]

    def continuation(self, text: str) -> str:
        """By beam search."""
        ids, end = self._tokenize([text])[0][:-1], self._tokenizer.eos_token_id
        with self._runtime.autocast():
            given = torch.tensor([ids], device=self._runtime.device)
            written = self.model.eval().generate(
                given, max_new_tokens=24, num_beams=3, eos_token_id=end, pad_token_id=end
            )
        return self._tokenizer.decode(written[0, len(ids) :], skip_special_tokens=True).strip()

    def _checkpoint(self, steps: int) -> Path:
        key = hashlib.sha256(repr((self._base, steps, self._train)).encode()).hexdigest()[:16]
        cache_folder().mkdir(parents=True, exist_ok=True)
        return cache_folder() / f"teacher-{key}.safetensors"

    def _tokenize(self, texts: Sequence[str]) -> list[list[int]]:
        end = self._tokenizer.eos_token_id
        rows = self._tokenizer([" " + text for text in texts], add_special_tokens=False).input_ids
        return [[end, *row, end] for row in rows]

    def _losses(self, ids: Sequence[list[int]]) -> Tensor:
        rows = [torch.tensor(row, device=self._runtime.device) for row in ids]
        padded = pad_sequence(rows, batch_first=True, padding_value=_IGNORED)
        logits = self.model(padded[:, :-1].clamp(min=0), use_cache=False).logits
        targets = padded[:, 1:]
        losses = cross_entropy(logits.flatten(0, 1), targets.flatten(), reduction="none").view_as(targets)
        return losses.sum(1) / (targets != _IGNORED).sum(1)
