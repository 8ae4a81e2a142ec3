"""Python's values as the texts that the library takes, which then judges them."""

from __future__ import annotations

import json
import numbers
import os
import shutil
import struct
import tempfile
import weakref
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Any, Iterable, Mapping, Tuple, Union

from ._errors import BadInput, BadType
from ._table import REPEATABLE, SIZES, SWITCHES

if TYPE_CHECKING:
    from typing import TypeAlias

    from numpy.typing import ArrayLike

    Array: TypeAlias = ArrayLike
    PathLike: TypeAlias = os.PathLike[str]
else:
    Array, PathLike = Any, os.PathLike

StrPath = Union[str, PathLike]
Data = Union[StrPath, Tuple[Array, int]]  # the second is a recording's samples and rate
Speaker = Union[Data, int]
Settings = Union[Mapping[str, object], str, Iterable[str]]


def _wrong_type(name: str, value: object, wanted: str) -> BadType:
    return BadType(f"{name} is of type {type(value).__name__}. Give {wanted}.")


def _checked(name: str, value: str | bytes, encode: Any) -> bytes:
    try:
        encoded: bytes = value if isinstance(value, bytes) else encode(value)
    except UnicodeEncodeError as error:
        raise BadInput(f"{name} cannot be encoded ({error}). Remove that character.") from None
    if b"\0" in encoded:
        raise BadInput(f"{name} has a NUL character. Remove it.")
    return encoded


def as_text(name: str, value: object) -> bytes:
    if not isinstance(value, (str, bytes)):
        raise _wrong_type(name, value, "a str")
    return _checked(name, value, str.encode)


def as_path(name: str, value: object) -> bytes:
    if not isinstance(value, (str, bytes, os.PathLike)):
        raise _wrong_type(name, value, "a str or a path")
    return _checked(name, os.fspath(value), os.fsencode)


def _number(name: str, value: Any, is_size: bool) -> str:
    """Without an exponent, which the library's sizes and fractions do not take."""
    if not abs(value) < 2**64:
        raise BadInput(f"{name} is too large, or is not a number. Give a smaller one.")
    if is_size:
        return f"{float(value) / 1024:.10f}K"
    return str(int(value)) if value == int(value) else f"{Decimal(repr(float(value))):f}"


def _array(name: str, value: object) -> Any:
    import numpy as np

    try:
        array = np.asarray(value)
    except (TypeError, ValueError, RuntimeError) as error:
        raise BadType(f"{name} cannot be read as an array ({error}).") from None
    if array.dtype.kind not in "fi":
        raise BadType(f"{name} is an array of {array.dtype}. Give floats.")
    return array


def _write_recording(path: Path, name: str, samples: object, rate: Any) -> None:
    """As a WAV file of floats, or of the array's own 16-bit or 32-bit integers."""
    array = _array(name, samples)
    is_number = isinstance(rate, numbers.Real)
    if not is_number or not 0 < rate < 2**24 or rate % 1:
        raise BadInput(f"{name} has a rate of {rate!r}. Give (samples, rate), the rate in Hz.")
    is_float = array.dtype.kind == "f"
    if not is_float and array.itemsize not in (2, 4):
        raise BadType(f"{name} is an array of {array.dtype}. Give floats, int16 or int32.")
    channels = min(array.shape) if array.ndim == 2 else 1
    if array.ndim not in (1, 2) or not 0 < channels <= 8 or not 0 < array.size < 2**30 - 16:
        raise BadInput(f"{name} has the shape {array.shape}. Give samples, by up to 8 channels.")
    if array.ndim == 2 and array.shape[1] != channels:
        array = array.T
    width = 4 if is_float else array.itemsize
    frame, size = channels * width, array.size * width
    form = (3 if is_float else 1, channels, int(rate), int(rate) * frame, frame, 8 * width)
    with path.open("wb") as file:
        file.write(struct.pack("<4sI8sI", b"RIFF", 36 + size, b"WAVEfmt ", 16))
        file.write(struct.pack("<HHIIHH4sI", *form, b"data", size))
        for first in range(0, len(array), 2**16):  # so that no whole copy is made
            file.write(array[first : first + 2**16].astype(f"<{array.dtype.kind}{width}").tobytes())


def _remove(folder: Path, process: int) -> None:
    if os.getpid() == process:  # and not a fork of it
        shutil.rmtree(folder, ignore_errors=True)


class Arguments:
    """Converts a call's arguments. Arrays become temporary files, which last as long as this."""

    def __init__(self, keywords: Mapping[str, object]) -> None:
        self.options = [pair for item in keywords.items() for pair in self._option(*item)]

    def _temporary(self, name: str) -> Path:
        folder = Path(tempfile.mkdtemp(prefix="voicefit-"))
        weakref.finalize(self, _remove, folder, os.getpid())
        return folder / name

    def data(self, name: str, value: object) -> bytes:
        if isinstance(value, (list, tuple)) and value and isinstance(value[0], (str, os.PathLike)):
            raise BadType(f"{name} is several paths. Put the files in a folder, and give that.")
        if isinstance(value, tuple) and len(value) == 2:
            path = self._temporary("recording.wav")
            _write_recording(path, name, *value)
            return os.fsencode(path)
        if hasattr(value, "__array__"):
            raise BadType(f"{name} is an array without a rate. Give (samples, rate).")
        return as_path(name, value)

    def mel_or_data(self, name: str, value: Any) -> bytes:
        if not hasattr(value, "__array__") or getattr(value, "ndim", 2) < 2:
            return self.data(name, value)
        import numpy as np

        path = self._temporary("mel.npy")
        np.save(path, np.ascontiguousarray(_array(name, value), "<f4"))
        return os.fsencode(path)

    def _value(self, keyword: str, flag: str, value: object) -> bytes:
        if isinstance(value, numbers.Real) and not isinstance(value, bool):
            return _number(keyword, value, flag in SIZES).encode()
        if flag == "speaker":
            return self.data(keyword, value)
        if not isinstance(value, (str, bytes, os.PathLike)):
            raise _wrong_type(keyword, value, "a number, a str or a path")
        return as_text(keyword, value) if flag == "sample-text" else as_path(keyword, value)

    def _option(self, keyword: str, value: object) -> Iterator[tuple[bytes, bytes | None]]:
        flag = keyword.rstrip("_").replace("_", "-")
        if flag in SWITCHES:
            if as_switch(keyword, value):
                yield flag.encode(), None
        elif value is not None:
            for each in _repeats(flag, value) if flag in REPEATABLE else [value]:
                yield flag.encode(), self._value(keyword, flag, each)


def as_switch(name: str, value: object) -> bool:
    if value is not None and type(value).__name__ not in ("bool", "bool_"):  # NumPy's too
        raise _wrong_type(name, value, "True or False")
    return bool(value)


def _plain(value: Any) -> object:
    """For JSON, of NumPy's numbers and arrays."""
    if not hasattr(value, "tolist"):
        raise _wrong_type("a value of set", value, "what JSON can hold")
    return value.tolist()


def _setting(key: object, value: object) -> str:
    is_text = isinstance(value, (str, os.PathLike))
    return f"{key}={value if is_text else json.dumps(value, default=_plain)}"


def _repeats(flag: str, value: object) -> Iterable[object]:
    if flag == "set" and isinstance(value, Mapping):
        return [_setting(*item) for item in value.items()]
    return value if isinstance(value, Iterable) and not isinstance(value, (str, bytes)) else [value]
