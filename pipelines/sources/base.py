"""What a source declares. Its module stays light to import: the planner reads it on every command."""

import codecs
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self
from zoneinfo import available_timezones

from pydantic import AfterValidator, PrivateAttr, field_validator

from pipelines.errors import PaveError, unknown
from pipelines.section import Section
from pipelines.sources.files import wrappers
from pipelines.sources.learnt import Learnt
from pipelines.sources.spelling import DateOrder, DecimalMark, Spelling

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
    title: str | None = None
    """What the files call it, where its name cannot say that."""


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


@dataclass(frozen=True)
class Suggestion:
    cohorts: list[str]
    settings: str = ""
    """More of pave.toml, to follow the keys of [source]."""
    problem: str | None = None
    """What the user must settle in pave.toml before the files can be read."""
    notes: Sequence[str] = ()
    """What was decided for the user."""
    chosen: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """Settings for [inputs], [matching] and [training], in place of their defaults."""


def _known_encoding(name: str) -> str:
    try:
        "".encode(name)
    except LookupError as error:
        raise ValueError(f"Unknown encoding {name!r}. Windows mostly saves as 'cp1252'.") from error
    return codecs.lookup(name).name


Encoding = Annotated[str, AfterValidator(_known_encoding)]


class Source(Section):
    """The [source] table of pave.toml. `path` is absolute once the study is open."""

    kind: str
    path: Path
    with_outcomes: bool = True
    """False when patients are only scored: files and columns that only labels need may then be absent."""
    date_order: DateOrder | None = None
    decimal_mark: DecimalMark | None = None
    time_zone: str | None = None
    """The zone of the times that carry no offset from UTC. All are brought to its standard time."""
    encoding: Encoding = "utf-8"
    partial_charts: bool = False
    """Whether many stays are meant to have no charts, so that it is no sign of a cut-off file."""

    _learnt: Learnt | None = PrivateAttr(None)

    tables: ClassVar[tuple[str, ...]]
    """The tables that are read, as the lineage graph shows them."""

    @field_validator("time_zone")
    @classmethod
    def _is_a_zone(cls, name: str | None) -> str | None:
        if name is not None and name not in available_timezones():
            raise ValueError(unknown("time zone", name, available_timezones()))
        return name

    @classmethod
    def __pydantic_init_subclass__(cls, **kwargs: Any) -> None:
        """Put the spelling settings in force during every source's `load`, so that no reader can miss them."""
        if load := vars(cls).get("load"):

            @wraps(load)
            def spelled(self: Source, *arguments: Any) -> None:
                with self.spelling().in_force():
                    load(self, *arguments)

            cls.load = spelled  # type: ignore[method-assign, assignment]

    def spelling(self) -> Spelling:
        return Spelling(self.date_order, self.decimal_mark, self.time_zone, self.encoding)

    @property
    def learnt(self) -> Learnt | None:
        """Set when these are not a study's own files, but others that its saved model is to score."""
        return self._learnt

    def for_model(self, learnt: Learnt, with_outcomes: bool) -> Self:
        source = self.model_copy(update={"with_outcomes": with_outcomes})
        source._learnt = learnt
        return source

    @abstractmethod
    def tasks(self) -> dict[str, Task]: ...

    def window_tasks(self) -> dict[str, WindowTask]:
        return {}

    def trusted_hours(self) -> float | None:
        """How long after entry it is still known who is in the ICU; None for the whole stay."""
        return None

    @abstractmethod
    def default_cohorts(self) -> list[str]: ...

    def suggest(self) -> Suggestion:
        """What `pave init` writes for these files."""
        self.files()
        return Suggestion(self.default_cohorts())

    @abstractmethod
    def files(self) -> list[Path]:
        """Every file that `load` reads. Raises PaveError when one is missing."""

    def present_files(self) -> list[Path]:
        """As many of `files` as can be found, even where some are missing."""
        with suppress(PaveError):
            return self.files()
        return []

    def chart_file(self) -> Path:
        """Where the charts are, for a message about them."""
        return self.path

    @abstractmethod
    def load(self, connection: "DuckDBPyConnection", concepts: "list[Concept]") -> None:
        """Fill the warehouse's staging tables."""

    @property
    def is_synthetic(self) -> bool:
        return any((folder / SYNTHETIC_MARKER).exists() for folder in wrappers(self.path))
