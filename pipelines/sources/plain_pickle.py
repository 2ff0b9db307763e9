"""Load a pickle that holds only numpy arrays of numbers or text, and plain containers.

A pickle can name any function to call. Here the few names that arrays need lead to stand-ins, so not even
numpy's own constructors see the file's arguments, and every other name is refused.
"""

import pickle
from collections import OrderedDict
from pathlib import Path
from typing import Any

import numpy as np

from pipelines.errors import PaveError


class _RefusedError(Exception):
    pass


class _Dtype:
    def __init__(self, code: str, *_: object) -> None:
        self.dtype = np.dtype(code)
        if self.dtype.kind not in "biufSU":
            raise _RefusedError(f"an array of type {self.dtype}")

    def __setstate__(self, state: tuple) -> None:
        self.dtype = self.dtype.newbyteorder(state[1])


class _Array:
    def __init__(self, *_: object) -> None:
        self.values = np.empty(0)

    def __setstate__(self, state: tuple) -> None:
        shape, dtype, fortran, data = state[-4:]
        self.values = _from_buffer(data, dtype, shape, "F" if fortran else "C")


def _to_bytes(data: Any = b"", *_: object) -> bytes:
    """Python 2 kept bytes in strings."""
    return data.encode("latin-1") if isinstance(data, str) else data


def _from_buffer(data: Any, dtype: _Dtype, shape: tuple[int, ...], order: Any) -> np.ndarray:
    return np.frombuffer(_to_bytes(data), dtype.dtype).reshape(shape, order=order)


def _scalar(dtype: _Dtype, data: Any) -> object:
    return _from_buffer(data, dtype, (), "C").item()


_ALLOWED = {
    "numpy.dtype": _Dtype,
    "numpy.ndarray": None,  # Only ever an argument of _reconstruct.
    "numpy.core.multiarray._reconstruct": _Array,
    "numpy.core.multiarray.scalar": _scalar,
    "numpy.core.numeric._frombuffer": _from_buffer,
    "_codecs.encode": _to_bytes,
    "__builtin__.bytes": _to_bytes,
    "collections.OrderedDict": OrderedDict,
}


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        wanted = f"{module}.{name}".replace("numpy._core.", "numpy.core.")
        if wanted not in _ALLOWED:
            raise _RefusedError(f"{wanted!r:.80}")
        return _ALLOWED[wanted]


class PlainPickle:
    def __init__(self, path: Path) -> None:
        try:
            with path.open("rb") as file:
                self._contents = _Unpickler(file, encoding="latin-1").load()
        except OSError as error:
            raise PaveError(f"Cannot read {path}: {error.strerror}.") from error
        except _RefusedError as error:
            raise PaveError(
                f"{path} is refused: it asks for {error}, and only arrays of numbers and plain containers are loaded."
            ) from None
        except Exception as error:  # A damaged pickle can raise nearly anything.
            raise PaveError(f"{path} is cut off, damaged or not a pickle. Download it again.") from error

    def get(self, *keys: str) -> object:
        """What is under these keys of nested dicts, or None."""
        found = self._contents
        for key in keys:
            found = dict.get(found, key) if isinstance(found, dict) else None
        return getattr(found, "values", None) if isinstance(found, _Array) else found
