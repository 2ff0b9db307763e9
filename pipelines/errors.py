"""Errors that a user can act on. They are shown as one message, without a traceback."""

import json
from collections.abc import Iterable
from difflib import get_close_matches


class PaveError(Exception):
    """Bad input, a bad setting or a study that cannot be built as asked."""


class RefusedError(PaveError):
    """The same inputs would be refused again, so the step is not retried until they change."""


class BadRowError(Exception):
    """A fault in one row of a block. Only the reader of the whole file knows the row's true number."""

    def __init__(self, index: int, cause: str) -> None:
        self.index = index
        self.cause = cause


def unknown(what: str, name: str, known: Iterable[str]) -> str:
    """Say that `name` is not known, and which known name is nearest."""
    choices = sorted(known)
    nearest = get_close_matches(name, choices, n=1, cutoff=0)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    listing = f" Known: {', '.join(choices)}." if 1 < len(choices) <= 20 else ""
    return f"Unknown {what} {name!r}.{hint}{listing}"


def first_few(names: Iterable[object], most: int = 10) -> str:
    texts = sorted(map(str, names))
    return ", ".join(texts[:most]) + (f" and {len(texts) - most:,} more" if len(texts) > most else "")


def toml(value: object) -> str:
    """A text, number or list, as pave.toml spells it."""
    return json.dumps(value, ensure_ascii=False).replace("\x7f", r"\u007f")
