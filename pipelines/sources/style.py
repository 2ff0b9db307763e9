"""How one file spells its dates and numbers: as the settings say, or else as its own cells prove."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from threading import Lock

import polars as pl

from pipelines.sources.dates import orders_shown, split_times
from pipelines.sources.numerals import marks_shown
from pipelines.sources.spelling import DateOrder, DecimalMark, Spelling, current_spelling


@dataclass(frozen=True)
class Style:
    """The whole file is asked, and only about an ambiguous cell, so the order of rows changes nothing."""

    file_name: str = ""
    separator: str = ","
    spelling: Spelling = field(default_factory=current_spelling)
    texts: Callable[..., Iterable[pl.Series]] = lambda *kinds: ()
    """Reads the file again, and gives the text in its columns of these kinds."""
    lock: Lock = field(default_factory=Lock)

    def date_order(self) -> DateOrder | None:
        with self.lock:
            return self.spelling.date_order or self._order_shown

    def decimal_mark(self) -> DecimalMark | None:
        with self.lock:
            return self.spelling.decimal_mark or self._mark_shown

    @property
    def may_group_with_points(self) -> bool:
        """Whether 1.350 needs a second look even among plain numbers."""
        return self.spelling.decimal_mark == "," or (self.separator != "," and not self.spelling.decimal_mark)

    @cached_property
    def _order_shown(self) -> DateOrder | None:
        # The first proof is enough: a date in the other order is then refused as no date.
        for text in self.texts("time", "date", "moment"):
            if shown := orders_shown(split_times(text)):
                return min(shown)
        return None

    @cached_property
    def _mark_shown(self) -> DecimalMark | None:
        shown = {mark for text in self.texts("number", "reading") for mark in marks_shown(text)}
        return shown.pop() if len(shown) == 1 else None
