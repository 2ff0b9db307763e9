"""The variables that a study can use: their item ids, units, limits and titles."""

from pathlib import Path
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, ValidationError, model_validator

from pipelines.errors import PaveError, unknown
from pipelines.resources import sql_path
from pipelines.section import Section
from pipelines.sources.text_layout import read_records

LIMITS = ("plausible_low", "plausible_high", "normal_low", "normal_high")
ItemIds = Annotated[
    tuple[int, ...], BeforeValidator(lambda ids: ids.split() if isinstance(ids, str) else ids)
]


class Concept(Section):
    """One row of a concept table. Limits and ranges include their ends; a missing one is no limit."""

    variable: str = Field(pattern=r"^[a-z][a-z0-9_]*$")
    title: str
    unit: str | None = None
    plausible_low: float | None = None
    plausible_high: float | None = None
    normal_low: float | None = None
    normal_high: float | None = None
    is_vital: bool = False
    decimals: int | None = Field(2, ge=0, le=12)
    """Values are rounded to this many before any comparison. With None they stay as they are."""
    chart_items: ItemIds = ()
    lab_items: ItemIds = ()
    arterial_only: bool = False
    origin: Path | None = Field(None, exclude=True)
    """The user's own concept table, if it is from there."""

    @model_validator(mode="after")
    def _ranges_ascend(self) -> Self:
        for low, high in (self.plausible_low, self.plausible_high), (self.normal_low, self.normal_high):
            if low is not None and high is not None and low > high:
                raise ValueError(f"the lower limit {low:g} is above the upper limit {high:g}")
        return self


COLUMNS = Concept.model_fields.keys() - {"origin"}


def load_concepts(extra: Path | None = None) -> list[Concept]:
    """The built-in concepts and a user's own, which replace built-in ones of the same name."""
    concepts = read_concepts(sql_path("concepts.csv"))
    for name, concept in read_concepts(extra).items() if extra else ():
        concepts[name] = concept.model_copy(update={"origin": extra})
    owners: dict[int, str] = {}
    for concept in concepts.values():
        for item in (*concept.chart_items, *concept.lab_items):
            if item in owners:
                raise PaveError(
                    f"{extra}: item {item} is listed for {owners[item]} and again for {concept.variable}."
                )
            owners[item] = concept.variable
    return [concepts[name] for name in sorted(concepts)]


def read_concepts(path: Path) -> dict[str, Concept]:
    concepts: dict[str, Concept] = {}
    for number, record in enumerate(read_records(path, ["variable"], numbers=LIMITS), start=1):
        for column in sorted(record.keys() - COLUMNS):
            raise PaveError(f"{path}: {unknown('column', column, COLUMNS)}")
        try:
            concept = Concept.model_validate({"title": record.get("variable")} | record)
        except ValidationError as error:
            problem = error.errors()[0]
            column = "".join(f", column {name}" for name in problem["loc"][:1])
            raise PaveError(f"{path}, data row {number}{column}: {problem['msg']}.") from error
        if concept.variable in concepts:
            raise PaveError(f"{path} defines {concept.variable} twice.")
        concepts[concept.variable] = concept
    return concepts
