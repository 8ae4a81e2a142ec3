"""The loaded voice. _api.py adds the constructor's signature."""

from __future__ import annotations

import ctypes
import weakref
from collections.abc import Iterable, Iterator
from typing import Any, NoReturn, TypeVar

from ._arguments import Speaker, as_path, as_text
from ._errors import BadType
from ._job import AUDIO_RECEIVER, Job, closed
from ._library import library
from ._results import Samples
from ._worker import Worker

Self = TypeVar("Self", bound="LoadedVoice")


def _samples(audio: bytearray) -> Samples:
    import numpy as np

    return np.frombuffer(audio, np.float32)


class _Utterance:
    """Lasts as long as its stream, or the call that is speaking it."""

    def __init__(self, text: bytes) -> None:
        self._as_parameter_ = ctypes.c_void_p(library().voicefit_utterance_new(text))
        if not self._as_parameter_:
            raise MemoryError
        free = weakref.finalize(self, library().voicefit_utterance_free, self._as_parameter_)
        free.atexit = False  # when a worker may still have it


class LoadedVoice:
    def __init__(self, voice: object, **keywords: Any) -> None:
        job = Job(**keywords)
        name = as_path("voice", voice)
        self._arguments = job.arguments  # a speaker's recording may be read again
        self._listeners = {key: keywords[key] for key in ("on_progress", "on_message", "quiet")}
        self._handle = handle = ctypes.c_void_p()
        self._worker = Worker(lambda: library().voicefit_voice_close(handle))
        weakref.finalize(self, self._worker.close)
        try:
            job.run_on(self._worker, "voice_open", name, ctypes.byref(handle))
        except BaseException:
            self.close()
            raise
        self._sample_rate: int = library().voicefit_voice_rate(handle)

    @property
    def sample_rate(self) -> int:
        """Of its audio, in Hz."""
        return self._sample_rate

    def _job(self, **keywords: Any) -> Job:
        if self._worker.is_closing or self._worker.has_ended:
            raise closed(self._worker)
        job = Job(**self._listeners, **keywords)
        if self._listeners["on_progress"] is None:
            job.handlers.pop("progress", None)
        return job

    def speak(
        self,
        text: str,
        *,
        speaker: Speaker | None = None,
        speed: float | None = None,
        variation: float | None = None,
        seed: int | None = None,
        allow: str | Iterable[str] | None = None,
    ) -> Samples:
        """Returns a text's audio as one float32 array. The keywords apply to this call alone.

        Threads that share a voice take turns, and separate voices speak at once.
        """
        job = self._job(speaker=speaker, speed=speed, variation=variation, seed=seed, allow=allow)
        pieces = job.results["audio"] = []
        arguments = (self._handle, as_text("text", text), AUDIO_RECEIVER, job)
        job.run_on(self._worker, "voice_stream", *arguments)
        return _samples(pieces[0] if len(pieces) == 1 else bytearray().join(pieces))

    def stream(
        self,
        text: str,
        *,
        speaker: Speaker | None = None,
        speed: float | None = None,
        variation: float | None = None,
        seed: int | None = None,
        allow: str | Iterable[str] | None = None,
    ) -> Iterator[Samples]:
        """Yields the same audio in pieces, as they are made, so a text may be of any length.

        A sentence is begun when it is asked for. In between, the voice is free for other calls.
        """
        job = self._job(speaker=speaker, speed=speed, variation=variation, seed=seed, allow=allow)
        job.handlers["audio"] = None
        return self._pieces(job, _Utterance(as_text("text", text)))

    def _pieces(self, job: Job, utterance: _Utterance) -> Iterator[Samples]:
        arguments = (self._handle, utterance, AUDIO_RECEIVER, job)
        while not library().voicefit_utterance_is_over(utterance):
            yield from map(_samples, job.follow(self._worker, "voice_continue", *arguments))

    def close(self) -> None:
        """Stops any speech and frees the memory, as the end of a `with` or of the object does."""
        self._worker.close()

    def __enter__(self: Self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> NoReturn:
        raise BadType("a voice cannot be copied or pickled. Open it again where it is needed.")
