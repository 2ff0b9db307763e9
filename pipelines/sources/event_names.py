"""What the name of an event stands for."""

import re

from pipelines.concepts import Concept
from pipelines.sources.mapped import MappedSource
from pipelines.sources.text_layout import plain_name
from pipelines.sources.units import is_unit

# ICD alone is also an implanted defibrillator, and CPT chest physiotherapy: these need a version or a code.
BILLING = re.compile(
    r"(?<![a-z])(icd[-_ ]?(9|10|11)(?!\d)|(icd|cpt4?)[-_:/ ]+[a-z]?\d|icd//|cpt//|(ms|apr)?drg(?![a-z])|hcpcs)",
    re.I,
)
BLOOD_PRESSURE = re.compile(r"(?<![a-z])((ni?|[ai])?bp|art|blood[-_ ]?pressure|blutdruck)(?![a-z])", re.I)
OTHER_PRESSURE = re.compile(r"pulm|(?<![a-z])pa(?![a-z])|venous|target|goal|alarm|limit", re.I)
# The shape of an ICD code, which could as well be an entry in a list of problems.
DIAGNOSIS_SHAPE = r"[A-Z]?[0-9]{2}[0-9A-Z.]{0,6}"


class Namer:
    def __init__(self, source: MappedSource, concepts: list[Concept]) -> None:
        self.exact = {name.strip(): variable for name, variable in source.variables.items()}
        self.any_case = {name.casefold(): variable for name, variable in self.exact.items()}
        self.known = {plain_name(concept.title): concept.variable for concept in concepts}
        self.known |= {plain_name(concept.variable): concept.variable for concept in concepts}

    def is_mapped(self, written: str) -> bool:
        return written.casefold() in self.any_case

    def is_known(self, written: str) -> bool:
        return self.is_mapped(written) or plain_name(written) in self.known or self.is_blood_pressure(written)

    def is_blood_pressure(self, written: str) -> bool:
        variable = self.variable(written)
        return bool(BLOOD_PRESSURE.search(variable)) and not OTHER_PRESSURE.search(variable)

    def variable(self, written: str) -> str:
        """Empty for one that is left out. Names keep their signs: 'Lymph %' and 'Lymph #' are two variables."""
        name = self.exact.get(written, self.any_case.get(written.casefold(), written)).casefold()
        return self.known.get(plain_name(name), name) if name else ""


def split_unit(heading: str) -> tuple[str, str | None]:
    """'Creatinine (umol/L)' as a name and a unit."""
    found = re.fullmatch(r"(.+?)\s*[(\[](.+)[)\]]", heading)
    return (found[1], found[2]) if found and is_unit(found[2]) else (heading, None)
