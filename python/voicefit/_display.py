"""Messages and progress, in a terminal, a notebook or a log."""

from __future__ import annotations

import shutil
import sys
import time

from ._results import Progress

_REDRAW_SECONDS, _PLAIN_LINE_SECONDS = 0.1, 10
_NOTEBOOK_COLUMNS = 100


class Display:
    def __init__(self) -> None:
        # A notebook redraws a line as a terminal does, and shows standard error in red.
        in_notebook = type(sys.stdout).__module__.startswith("ipykernel")
        self._stream = sys.stdout if in_notebook else sys.stderr
        self.columns = 0  # of the bar; without one, there is a line now and then
        if in_notebook:
            self.columns = _NOTEBOOK_COLUMNS
        elif self._stream and not self._stream.closed and self._stream.isatty():
            self.columns = max(shutil.get_terminal_size().columns - 1, 1)
        self._bar = ""
        self._pause = _REDRAW_SECONDS if self.columns else _PLAIN_LINE_SECONDS
        self._due = time.monotonic() + self._pause

    def _write(self, text: str) -> None:
        try:
            self._stream.write(text)
            self._stream.flush()
        except (AttributeError, OSError, ValueError):
            pass  # a stream that is absent, broken or closed is no reason to end a run

    def clear(self) -> None:
        if self._bar:
            self._write(f"\r{' ' * len(self._bar)}\r")
        self._bar = ""

    def _line(self, text: str) -> None:
        self.clear()
        self._write(f"{text}\n")

    def message(self, text: str) -> None:
        # Messages quote files, whose control characters must not reach a terminal.
        self._line("voicefit: " + "".join(c if c.isprintable() else repr(c)[1:-1] for c in text))

    def progress(self, progress: Progress) -> None:
        is_last_step = progress.event == "step" and progress.done == progress.total
        if progress.event == "validation":
            self._line(progress.line)
        elif progress.done and (is_last_step or time.monotonic() >= self._due):
            self._due = time.monotonic() + self._pause
            if self.columns:
                self._write("\r" + progress.line.ljust(len(self._bar)))
                self._bar = progress.line
            else:
                self._line(progress.line)
