"""Memory-map the arrays in safetensors files, so that only the rows in use are ever read."""

import json
import math
import mmap
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from textembed.errors import ModelError, TextembedError
from textembed.support.inputs import open_input

# NumPy has no such type. As a record, its bits cannot be mistaken for integers.
BFLOAT16 = np.dtype([("bfloat16", "<u2")])

_FLOATS: dict[str, np.dtype[Any]] = {
    "F64": np.dtype("<f8"),
    "F32": np.dtype("<f4"),
    "F16": np.dtype("<f2"),
    "BF16": BFLOAT16,
}
_INTEGERS: dict[str, np.dtype[Any]] = {
    f"{kind}{bits}": np.dtype(f"<{kind.lower()}{bits // 8}") for kind in "IU" for bits in (8, 16, 32, 64)
}
# The format's own limit.
_MAX_HEADER = 100_000_000


class Safetensors:
    """A safetensors file: the header's size in 8 bytes, the header in JSON, then the numbers.

    The safetensors library copies what it reads, and gives bfloat16 only to torch.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            with open_input(path, "mapped") as file:
                self._bytes = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            self._start = 8 + int.from_bytes(self._bytes[:8], "little")
            if self._start > min(len(self._bytes), _MAX_HEADER):
                raise ValueError("it has no whole header")
            self._entries = dict(json.loads(self._bytes[8 : self._start]))
            self.metadata: dict[str, Any] = dict(self._entries.pop("__metadata__", None) or {})
        except OSError as error:
            raise ModelError(f"cannot read {path}: {error.strerror}") from None
        except TextembedError:
            raise
        except (ValueError, TypeError, RecursionError) as error:
            raise self._damaged(error) from None
        self.names = [name for name in self._entries if isinstance(name, str)]

    def tensor(self, name: str, *, integers: bool = False) -> NDArray[Any]:
        types = _FLOATS | _INTEGERS if integers else _FLOATS
        try:
            entry = self._entries[name]
            if entry["dtype"] not in types:
                raise ModelError(f"{self.path}: {name} is {entry['dtype']}; use a checkpoint that is not quantized")
            dtype, shape, (start, end) = types[entry["dtype"]], entry["shape"], entry["data_offsets"]
            if not all(type(number) is int and number >= 0 for number in (*shape, start)):
                raise ValueError(f"{name} has an impossible shape or place")
            if end - start != math.prod(shape) * dtype.itemsize or self._start + end > len(self._bytes):
                raise ValueError(f"{name} is cut off")
            return np.frombuffer(self._bytes, dtype, math.prod(shape), self._start + start).reshape(shape)
        except ModelError:
            raise
        except (ValueError, TypeError, KeyError) as error:
            raise self._damaged(error) from None

    def _damaged(self, error: Exception) -> ModelError:
        return ModelError(f"{self.path} is not a whole safetensors file ({error}); download or save it again")
