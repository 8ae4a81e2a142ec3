"""One call of the library, on a worker, with its callbacks on the caller's thread."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from queue import Empty, SimpleQueue
from typing import Any

from ._arguments import Arguments, as_switch
from ._display import Display
from ._errors import BY_STATUS, BadInput, BadType, DoesNotFit
from ._events import READERS, decode, read_progress
from ._library import AUDIO_CALLBACK, CALLBACKS, library
from ._worker import POLL_SECONDS, Worker


def closed(worker: Worker) -> BadInput:
    if worker.is_inherited:
        return BadInput("this belongs to the process that was forked. Open the voice again here.")
    return BadInput("the voice is closed. Open it again.")


class Job:
    """Takes a function's keywords. `handlers` may be added to, by kind of event, until it runs.

    Events of a kind in `results` are gathered there instead, without waking the caller.
    """

    def __init__(
        self, on_progress: Any = None, on_message: Any = None, quiet: bool = False, **keywords: Any
    ) -> None:
        for name, callback in (("on_progress", on_progress), ("on_message", on_message)):
            if callback is not None and not callable(callback):
                raise BadType(f"{name} cannot be called. Give a function.")
        self.arguments = Arguments(keywords)
        self.results: dict[str, list[Any]] = {"report": []}
        self.handlers: dict[str, Callable[[Any], object] | None] = {}
        self._display = Display()
        self._columns = self._display.columns if on_progress is None else 0
        if not as_switch("quiet", quiet):
            self.handlers.update(message=self._display.message, progress=self._display.progress)
        if on_message is not None:
            self.handlers["message"] = on_message
        if on_progress is not None:
            self.handlers["progress"] = on_progress
        self._events: SimpleQueue[tuple[str, Any]] = SimpleQueue()
        self._answers: SimpleQueue[None] = SimpleQueue()
        self._waits = self._is_stopping = False
        self._failure: BaseException | None = None

    # On the worker.

    def receive(self, kind: str, *given: Any) -> bool:
        """Returns whether the library should go on."""
        try:
            if kind == "profile":
                for line in READERS[kind](*given):
                    self._post("message", line)
            elif kind in self.results:
                self.results[kind].append(READERS[kind](*given))
            elif kind == "progress" and kind in self.handlers:
                self._post(kind, read_progress(given[0], self._columns))
            elif kind in self.handlers:
                self._post(kind, READERS[kind](*given))
        except Exception as error:  # such as MemoryError, which must not pass through C
            self._failure, self._is_stopping = error, True
        return not (self._is_stopping or self._worker.is_closing)

    def _post(self, kind: str, value: object) -> None:
        if kind not in self.handlers:
            return
        self._events.put((kind, value))
        while self._waits and not (self._is_stopping or self._worker.is_closing):
            try:
                return self._answers.get(timeout=POLL_SECONDS)
            except Empty:
                continue

    def _call(self, function: str, arguments: tuple[object, ...]) -> None:
        lib = library()
        job = lib.voicefit_job_new()
        try:
            for kind in ("progress", "profile", *self.handlers, *self.results):
                if kind in _RECEIVERS:
                    getattr(lib, f"voicefit_job_on_{kind}")(job, _RECEIVERS[kind], self)
            statuses = (lib.voicefit_job_set(job, *option) for option in self.arguments.options)
            status = next(filter(None, statuses), 0)
            status = status or getattr(lib, f"voicefit_{function}")(job, *arguments)
            if status:
                raise BY_STATUS[status](decode(lib.voicefit_job_error(job)))
        finally:
            lib.voicefit_job_free(job)

    def _work(self, function: str, arguments: tuple[object, ...]) -> None:
        self._worker.is_busy = True
        try:
            self._call(function, arguments)
        except Exception as error:
            self._failure = self._failure or error.with_traceback(None)
        self._worker.is_busy = False
        self._events.put(("end", None))

    # On the caller's thread.

    def _next_event(self) -> tuple[str, Any]:
        while True:
            has_ended = self._worker.has_ended
            try:
                return self._events.get(timeout=POLL_SECONDS)
            except Empty:
                if has_ended:
                    raise closed(self._worker) from None

    def _raise_failure(self) -> None:
        if isinstance(self._failure, DoesNotFit) and self.results["report"]:
            self._failure.plan = self.results["report"][-1]
        try:
            if self._failure:
                raise self._failure
        finally:
            self._failure = None  # whose traceback would keep this job in a cycle

    def follow(self, worker: Worker, function: str, *arguments: object) -> Iterator[Any]:
        """Calls the function, and yields the events whose handler is None, until it is closed."""
        self._worker = worker
        try:
            worker.submit(lambda: self._work(function, arguments))
            for kind, value in iter(self._next_event, ("end", None)):
                handler = self.handlers[kind]
                if handler is None:
                    yield value
                elif kind != "progress":
                    handler(value)
                elif not self._is_stopping and handler(value) is False:
                    self._is_stopping = True
                if self._waits:
                    self._answers.put(None)
        except BaseException:
            self._is_stopping = True
            raise
        finally:
            self._display.clear()
        self._raise_failure()

    def run_on(self, worker: Worker, function: str, *arguments: object) -> None:
        for _ in self.follow(worker, function, *arguments):
            pass

    def run(self, function: str, *arguments: object) -> None:
        """Runs a command, which waits for each callback. After an exception it is left to save."""
        self._waits = True
        worker = Worker()
        try:
            self.run_on(worker, function, *arguments)
        finally:
            self._answers.put(None)
            worker.close()
            while not self._events.empty():
                kind, value = self._events.get()
                if kind == "message" and (handler := self.handlers[kind]):
                    handler(value)


def _receiver(kind: str, form: Any) -> Any:
    return form(lambda job, *given: job.receive(kind, *given))


_RECEIVERS = {kind: _receiver(kind, form) for kind, form in CALLBACKS.items()}
AUDIO_RECEIVER = _receiver("audio", AUDIO_CALLBACK)
