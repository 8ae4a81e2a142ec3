"""The threads on which the library runs.

The caller's thread only waits, so Ctrl-C reaches it at once, and no exception has to pass through
C.
"""

from __future__ import annotations

import atexit
import os
import threading
from collections.abc import Callable
from queue import SimpleQueue

from ._errors import Error

# Ctrl-C does not end a wait on Windows, so none is longer than this.
POLL_SECONDS = 0.1


class Worker:
    """Runs tasks one after another, and `cleanup` when it is closed."""

    def __init__(self, cleanup: Callable[[], None] = lambda: None) -> None:
        if _was_forked_in_a_call:
            raise Error(
                "this process was forked during a call of voicefit, whose locks may still be held. "
                "Start it with multiprocessing's method spawn."
            )
        self.is_closing = self.is_busy = self.is_inherited = self.has_ended = False
        self._tasks: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        self._end = threading.Event()
        self._thread = threading.Thread(target=self._serve, args=(cleanup,), name="voicefit")
        self._thread.daemon = True  # an open voice must not keep the interpreter from exiting
        try:
            self._thread.start()
        except RuntimeError as error:
            raise Error(f"cannot start a thread ({error}). Raise `ulimit -u`.") from None
        _workers.add(self)

    def _serve(self, cleanup: Callable[[], None]) -> None:
        try:
            while task := self._tasks.get():
                task()
                del task  # and what it refers to
            self.is_busy = True
            cleanup()
        finally:
            self.has_ended = True
            _workers.discard(self)
            self._end.set()

    def submit(self, task: Callable[[], None]) -> None:
        self._tasks.put(task)

    def close(self) -> None:
        """Asks its tasks to stop, and waits for that."""
        self.is_closing = True
        self._tasks.put(None)
        if self.is_inherited or self._thread is threading.current_thread():
            return
        while not self._end.wait(POLL_SECONDS):
            pass
        self._thread.join()


_workers: set[Worker] = set()
_was_forked_in_a_call = False


@atexit.register
def _close_all() -> None:
    """A run is saved, and no thread is left in a library that is being unloaded."""
    for worker in list(_workers):
        worker.close()


def _disown_all() -> None:
    global _was_forked_in_a_call
    while _workers:
        worker = _workers.pop()
        worker.is_inherited = worker.has_ended = True
        _was_forked_in_a_call |= worker.is_busy


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_disown_all)
