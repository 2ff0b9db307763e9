"""The settings that settle how a source's files spell things, in force while it is read. Light to import."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Literal

DateOrder = Literal["day_first", "month_first"]
DecimalMark = Literal[".", ","]
TimeUnit = Literal["seconds", "minutes", "hours", "days"]


@dataclass(frozen=True)
class Spelling:
    date_order: DateOrder | None = None
    decimal_mark: DecimalMark | None = None
    time_zone: str | None = None
    encoding: str = "utf-8"
    shares_encoding: bool = False
    """Whether `encoding` was named for all the files at once, though this one could have its own."""
    time_unit: TimeUnit | None = None
    sheet: str | None = None
    clocks: dict[bool, str] = field(default_factory=dict)
    """Where times with an offset (True) and without one (False) were first seen, in any of the files."""

    @contextmanager
    def in_force(self) -> Iterator[None]:
        token = _IN_FORCE.set(self)
        try:
            yield
        finally:
            _IN_FORCE.reset(token)


_IN_FORCE: ContextVar[Spelling | None] = ContextVar("spelling", default=None)


def current_spelling() -> Spelling:
    return _IN_FORCE.get() or Spelling()
