"""What a failure raises."""

from __future__ import annotations

from typing import Any


class Error(Exception):
    """A failure. The message gives the file, the cause and the remedy."""


class BadInput(Error, ValueError):
    """An argument or a file is wrong."""


class BadType(BadInput, TypeError):
    """An argument is of the wrong type."""


class DoesNotFit(Error):
    """The work does not fit the budget, or the budget the machine."""

    plan: dict[str, Any] | None = None
    """That of `plan --json`, with the "minimum" that would do, if planning got so far."""


BY_STATUS = {1: Error, 2: BadInput, 3: DoesNotFit}
