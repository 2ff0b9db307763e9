"""What a source declares. Its module stays light to import: the planner reads it on every command."""

from abc import abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from pipelines.section import Section

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

    from pipelines.concepts import Concept

SYNTHETIC_MARKER = "SYNTHETIC.txt"


@dataclass(frozen=True)
class Task:
    rule: str
    """The label rule that decides the outcome."""
    timed: bool = True
    """Whether the outcome has an onset, which matching and horizons need."""
    vitals_only: bool = False
    """Whether its cohorts use only the vital signs by default."""


@dataclass(frozen=True)
class WindowTask:
    """A target that the source records for stretches of time, in the warehouse's `targets`."""

    title: str
    window_seconds: float
    classes: tuple[str, ...] = ()
    """The names that the target's values 0, 1, ... stand for. With none, it is a quantity."""
    unit: str | None = None
    hidden_variables: tuple[str, ...] = ()
    """Variables that give the target away, and so are no inputs by default."""


class Source(Section):
    """The [source] table of pave.toml. `path` is absolute once the study is open."""

    kind: str
    path: Path
    with_outcomes: bool = True
    """False when patients are only scored: files and columns that only labels need may then be absent."""

    tables: ClassVar[tuple[str, ...]]
    """The tables that are read, as the lineage graph shows them."""

    @abstractmethod
    def tasks(self) -> dict[str, Task]: ...

    def window_tasks(self) -> dict[str, WindowTask]:
        return {}

    def trusted_hours(self) -> float | None:
        """How long after entry it is still known who is in the ICU; None for the whole stay."""
        return None

    @abstractmethod
    def default_cohorts(self) -> list[str]: ...

    @abstractmethod
    def files(self) -> list[Path]:
        """Every file that `load` reads. Raises PaveError when one is missing."""

    @abstractmethod
    def load(self, connection: "DuckDBPyConnection", concepts: "list[Concept]") -> None:
        """Fill the warehouse's staging tables."""

    @property
    def is_synthetic(self) -> bool:
        return (self.path / SYNTHETIC_MARKER).exists()
