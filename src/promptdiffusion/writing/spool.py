"""A list that is kept on disk, so that a long run needs no more memory than a short one."""

import pickle
import weakref
from array import array
from collections.abc import Sequence
from tempfile import SpooledTemporaryFile
from typing import Any, TypeVar

T = TypeVar("T")

BYTES_IN_MEMORY = 2**20


class Spool(Sequence[T]):
    def __init__(self) -> None:
        self._file = SpooledTemporaryFile(BYTES_IN_MEMORY)  # noqa: SIM115
        self._starts, self._end = array("q"), 0
        weakref.finalize(self, self._file.close)

    def append(self, item: T) -> None:
        self._starts.append(self._file.seek(self._end))
        self._end += self._file.write(pickle.dumps(item))

    def __len__(self) -> int:
        return len(self._starts)

    def __getitem__(self, index: Any) -> Any:
        self._file.seek(self._starts[index])
        return pickle.load(self._file)
