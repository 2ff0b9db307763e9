"""The account of every stay that does not reach a cohort."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import polars as pl

COLUMNS = {"step": pl.String, "left": pl.Int64, "dropped": pl.Int64, "cases_left": pl.Int64}


class Attrition:
    def __init__(self, rows: Iterable[Sequence[object]] = ()) -> None:
        self.rows = list(rows)

    @classmethod
    def read(cls, path: Path) -> "Attrition":
        return cls(pl.read_csv(path, schema=COLUMNS, glob=False).rows())

    def record(self, step: str, kept: pl.DataFrame) -> pl.DataFrame:
        """Count `kept` as what is left after `step`."""
        before = self.rows[-1][1] if self.rows else kept.height
        assert isinstance(before, int)
        self.rows.append((step, kept.height, before - kept.height, _cases(kept)))
        return kept

    def record_reasons(self, heading: str, stays: pl.DataFrame, column: str, *order: str) -> pl.DataFrame:
        """Leave out the stays that have a reason in `column`, with a step for each reason."""
        for reason in stays.sort(*order, column)[column].drop_nulls().unique(maintain_order=True):
            stays = self.record(f"{heading}: {reason}", stays.filter(pl.col(column).ne_missing(reason)))
        return stays

    def record_eligibility(self, stays: pl.DataFrame) -> pl.DataFrame:
        """The first steps, from all the stays joined to the table of labels/eligibility.sql."""
        self.record("ICU stays in the source", stays)
        return self.record_reasons("Left out", stays, "ineligible", "ineligible_step")

    def restart(self, step: str, samples: pl.DataFrame) -> None:
        """Count samples from here on, where a stay can give several."""
        self.rows.append((step, samples.height, 0, _cases(samples)))

    @property
    def table(self) -> pl.DataFrame:
        return pl.DataFrame(self.rows, schema=COLUMNS, orient="row")


def _cases(table: pl.DataFrame) -> int | None:
    """The count of cases, if the table has binary labels."""
    label = table.get_column("label", default=None)
    return int(label.sum()) if label is not None and label.dtype.is_integer() and label.le(1).all() else None
