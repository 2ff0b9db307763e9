"""For the rows of one variable: whether it is Boolean, its unit, and how each stated unit converts."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from pipelines.concepts import Concept
from pipelines.errors import PaveError, first_few, toml
from pipelines.sources.mapped import MappedSource
from pipelines.sources.units import Conversion, conversion, plain_unit, quantity_of


class Seen(NamedTuple):
    """A row of tables/seen.sql."""

    written: str
    unit: str
    is_billing: bool | None
    rows: int
    numbers: int
    ones_and_zeros: int
    blanks: int
    words: int
    times: int
    midnights: int
    available_times: int
    available_midnights: int


@dataclass(frozen=True)
class Spelled:
    """Those rows, with what pave.toml says of their unit."""

    seen: Seen
    name: str
    """In the files. That of `seen` differs for a part of '120/80'."""
    unit: str
    own_factor: float | None = None
    is_declared: bool = False

    @classmethod
    def of(cls, seen: Seen, name: str, setting: str | dict[str, float] | None) -> "Spelled":
        if isinstance(setting, dict):
            factor = {plain_unit(unit): factor for unit, factor in setting.items()}.get(plain_unit(seen.unit))
            return cls(seen, name, seen.unit, factor, factor is not None)
        if plain_unit(seen.unit) or not setting:
            return cls(seen, name, seen.unit)
        return cls(seen, name, setting, is_declared=True)

    @property
    def states_unit(self) -> bool:
        return bool(self.seen.numbers and plain_unit(self.unit) and self.own_factor in (None, 1))


@dataclass(frozen=True)
class Variable:
    name: str
    unit: str | None
    rows: list[tuple[Spelled, Conversion]]
    is_boolean: bool = False
    is_flag: bool = False
    """Whether it is all ones and zeros, for which yes and no can stand."""


def resolve(
    name: str, group: list[Spelled], concept: Concept | None, source: MappedSource, origin: str
) -> Iterator[Variable]:
    """Usually one variable. Where the source keeps apart what cannot be converted, one for each quantity."""
    learnt, seen = source.learnt, [each.seen for each in group]
    numbers, is_flag = sum(s.numbers for s in seen), all(s.numbers == s.ones_and_zeros for s in seen)
    is_boolean = concept is None and not numbers
    if concept is None and learnt and name in learnt.usual:
        usual = learnt.usual[name]
        if usual is None and not is_flag:
            raise PaveError(
                f"{origin}: {name} has numbers other than 1 and 0, but the model learnt it as a yes or no."
            )
        is_boolean, is_flag = usual is None, usual is not None and set(usual) <= {0, 1}
        if is_flag and any(s.blanks for s in seen) and not numbers:
            raise PaveError(
                f"{origin}: {name} has no values, but the model learnt it as 1 or 0. Write it so."
            )
    if is_boolean:
        yield Variable(name, None, [(each, Conversion()) for each in group], is_boolean=True)
        return
    target = concept.unit if concept else (learnt.units.get(name) if learnt else None) or _own_unit(group)
    # A user's factor, or a model that learnt no unit, may aim at any of the units that the rows state.
    if learnt and name in learnt.units:
        is_target_sure = bool(concept or learnt.units[name])
    else:
        is_target_sure = bool(concept) or all(each.own_factor in (None, 1) for each in group)
    rows, apart = [], defaultdict(list)
    for each in group:
        found = _conversion(each, name, target, concept)
        if found and (is_target_sure or each.own_factor or found == Conversion()):
            rows.append((each, found))
        elif source.keeps_units_apart and concept is None and not found:
            apart[quantity_of(each.unit)].append(each)
        else:
            raise PaveError(
                f"{origin}: the unit {each.unit!r} of {each.name} ({each.seen.rows:,} rows) does not fit {name}, which "
                f"is in {target or 'no unit'}. Under [source.units], say what one {each.unit} is in that unit, as in "
                f"{toml(each.name)} = {{ {toml(each.unit)} = FACTOR }}, or map the name to another variable."
            )
    if concept is None and not source.keeps_units_apart:
        _refuse_unstated_among_several(name, rows, origin)
    yield Variable(name, target, rows, is_flag=is_flag and concept is None)
    for quantity, others in apart.items():
        yield from resolve(f"{name} [{quantity}]", others, None, source, origin)


def _own_unit(group: list[Spelled]) -> str | None:
    """The first in the alphabet, whatever its case and however many rows it has. That puts C before F."""
    units = (each.unit for each in group if each.states_unit)
    return min(units, key=lambda unit: (plain_unit(unit).removeprefix("deg"), unit), default=None)


def _conversion(each: Spelled, name: str, target: str | None, concept: Concept | None) -> Conversion | None:
    if not each.seen.numbers or each.own_factor:
        return Conversion(each.own_factor or 1.0)
    found = conversion(name, each.unit, target)
    # Where there are limits, the cleaning tells Fahrenheit by value, whatever a row says.
    by_value = concept and concept.unit == "C" and concept.plausible_high is not None
    return Conversion() if found and by_value and found.factor != 1 else found


def _refuse_unstated_among_several(name: str, rows: list[tuple[Spelled, Conversion]], origin: str) -> None:
    units = {found: each.unit for each, found in rows if each.seen.numbers and plain_unit(each.unit)}
    for each, _ in rows if len(units) > 1 else ():
        if each.seen.numbers and not plain_unit(each.unit) and not each.own_factor:
            raise PaveError(
                f"{origin}: {each.seen.numbers:,} rows of {each.name} state no unit, while others of {name} are in "
                f"{first_few(units.values())}. Under [source.units], say which they are in, as in "
                f"{toml(each.name)} = {toml(min(units.values()))}."
            )
