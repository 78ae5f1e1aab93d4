"""Running the converted graphs. They do what the networks do under `transformers`, to the rounding of fp32."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from tokenizers import Tokenizer
from torch import Tensor
from torch.nn.functional import pad

from promptdiffusion.model.backbone import PADDING, Attended, Backbone, Nudges, Scores
from promptdiffusion.model.runtime import Runtime
from promptdiffusion.model.vocabulary import Vocabulary

KEPT_PROMPTS = 128  # whose states are kept, as checking comes back to a prompt several times
KEPT_MEMORIES = 4  # whose keys and values are kept; these are large, and a prompt's drafts come together


class Session:
    def __init__(self, path: Path) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # or the runtime reports its use to its makers
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = torch.get_num_threads(), 4
        options.enable_cpu_mem_arena = options.enable_mem_pattern = False  # every step has new shapes
        options.add_session_config_entry("session.force_spinning_stop", "1")  # PyTorch needs the cores between runs
        with _as_runtime_errors():
            self._session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])

    def __call__(self, **inputs: Any) -> list[Tensor]:
        """An input that is no tensor holds whole numbers."""
        arrays = {
            n: t.detach().numpy() if isinstance(t, Tensor) else np.asarray(t, np.int64) for n, t in inputs.items()
        }
        with _as_runtime_errors():
            return [*map(torch.from_numpy, self._session.run(None, arrays))]


@contextmanager
def _as_runtime_errors() -> Iterator[None]:
    """The runtime's errors have classes of their own, so a want of memory would not be known for what it is."""
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:
        raise RuntimeError(str(error)) from error


class ConvertedEmbedder:
    def __init__(self, folder: Path, width: int) -> None:
        self._run, self.width = Session(folder / "embedder.onnx"), width
        self.tokenizer = Tokenizer.from_file(str(folder / "embedder.json"))

    def summed_states(self, ids: Sequence[Sequence[int]]) -> Tensor:
        return torch.stack([self._run(tokens=row)[0] for row in ids]) if ids else torch.zeros(0, self.width)


class ConvertedBackbone(Backbone):
    """Its adapters are merged in. Prompts and finished texts are read one by one, so no work is spent on padding."""

    def __init__(self, folder: Path, name: str, runtime: Runtime, facts: dict[str, Any]) -> None:
        super().__init__()
        self.name, self.runtime, self.fingerprint = name, runtime, facts["fingerprint"]
        self.width, self.depth, self.start_id, self._heads = (
            facts[key] for key in ("width", "depth", "start", "heads")
        )
        self.vocabulary = Vocabulary(
            Tokenizer.from_file(str(folder / "backbone.json")), facts["end"], facts["reserved"]
        )
        self._decoder, encoder, self._memory = (
            Session(folder / f"{part}.onnx") for part in ("decoder", "encoder", "memory")
        )
        self._states = lru_cache(KEPT_PROMPTS)(lambda ids: encoder(tokens=ids)[0])
        self._prompt_memory = lru_cache(KEPT_MEMORIES)(partial(_memory_of, self._memory, self.width))

    def encode(self, tokens: Tensor) -> Tensor:
        states = [self._states(tuple(row[row != PADDING].tolist())) for row in tokens]
        return torch.stack([pad(own, (0, 0, 0, tokens.shape[1] - len(own))) for own in states])

    def scores(self, tokens: Tensor, attended: Attended, nudges: Nudges) -> Scores:
        whole: list[Tensor] = []
        for row, length in enumerate((tokens != PADDING).sum(1).tolist()):
            own = slice(row, row + 1), slice(length)
            decoding = self.begin(Attended(*(part[own[0]] for part in attended)))
            found = decoding.step(tokens[own], Nudges(nudges.for_layers[own], nudges.gains, nudges.for_output[own]))
            whole = whole or [torch.zeros(*tokens.shape, part.shape[-1]) for part in found]
            whole[0][own], whole[1][own] = found
        return Scores(*whole)

    def begin(self, attended: Attended) -> "_Decoding":
        texts, soft = attended.soft_tokens.shape[:2]
        lengths = soft + attended.mask.sum(1)
        of_soft = self._memory(states=attended.soft_tokens.flatten(0, 1))[0]
        shape = 2 * self.depth, self._heads, of_soft.shape[1] // (2 * self.depth * self._heads)
        memory = torch.zeros(shape[0], texts, shape[1], int(lengths.max()), shape[2])
        by_token = memory.permute(1, 3, 0, 2, 4)
        by_token[:, :soft] = of_soft.view(texts, soft, *shape)
        for text, (states, mask) in enumerate(zip(attended.states, attended.mask, strict=True)):
            by_token[text, soft : lengths[text]] = self._prompt_memory(states[mask].numpy().tobytes()).view(-1, *shape)
        is_padding = torch.arange(memory.shape[3]) >= lengths[:, None]
        return _Decoding(self._decoder, memory, torch.where(is_padding, -torch.inf, 0.0)[:, None, None])


def _memory_of(memory: Session, width: int, states: bytes) -> Tensor:
    """The states come as bytes, so that a cache can know them by their values."""
    return memory(states=torch.frombuffer(bytearray(states), dtype=torch.float32).view(-1, width))[0]


class _Decoding:
    def __init__(self, decoder: Session, memory: Tensor, padding: Tensor) -> None:
        """`memory` is `[2 * layers, texts, heads, tokens, D]`."""
        self._decoder, self._memory, self._padding = decoder, [*memory], padding
        self._past = [torch.zeros_like(own[:, :, :0]) for own in memory]
        self._parents = self._texts = list(range(len(padding)))  # for each row

    def step(self, tokens: Tensor, nudges: Nudges) -> Scores:
        count, before = tokens.shape[1], self._past[0].shape[2]
        taken, beams, seated = Counter[int](), max(Counter(self._texts).values()), list[int]()
        for text in self._texts:
            seated += range((text * beams + taken[text]) * count, (text * beams + taken[text] + 1) * count)
            taken[text] += 1
        seats = np.zeros((len(self._padding), beams * count), np.int64)
        seats.flat[seated] = np.arange(len(seated))
        logits, states, *self._past = self._decoder(
            tokens=tokens,
            distances=np.arange(before + count) - np.arange(before, before + count)[:, None],
            seats=seats,
            seated=seated,
            parents=self._parents,
            padding=self._padding,
            for_layers=nudges.for_layers.flatten(0, 1),
            gains=nudges.gains,
            for_output=nudges.for_output.flatten(0, 1),
            **{f"past{number}": own for number, own in enumerate(self._past)},
            **{f"memory{number}": own for number, own in enumerate(self._memory)},
        )
        self._parents = list(range(len(tokens)))
        return Scores(logits.view(*tokens.shape, -1), states.view(*tokens.shape, -1))

    def keep(self, parents: Sequence[int]) -> None:
        self._parents, self._texts = list(parents), [self._texts[row] for row in parents]
        live = sorted(set(self._texts))
        if 2 * len(live) <= len(self._padding):  # dropping each finished text at once would cost more than it saves
            self._memory, self._padding = [own[live] for own in self._memory], self._padding[live]
            self._texts = [live.index(text) for text in self._texts]
