"""The items that the made-up hospital charts, and its dictionaries D_ITEMS and D_LABITEMS."""

from typing import NamedTuple

import polars as pl

from pipelines.concepts import load_concepts


class ChartItem(NamedTuple):
    carevue: int
    metavision: int
    unit: str | None


class LabItem(NamedTuple):
    itemid: int
    unit: str | None
    panel: str


class InputItem(NamedTuple):
    itemid: int
    label: str
    category: str = "Antibiotics"


# The concept table does not say which system or method an item belongs to, so these are listed here.
CHARTED = {
    "Heart Rate": ChartItem(211, 220045, "bpm"),
    "Respiratory Rate": ChartItem(618, 220210, "insp/min"),
    "SpO2": ChartItem(646, 220277, "%"),
    "Fingerstick Glucose": ChartItem(807, 225664, "mg/dL"),
    "Arterial BP Systolic": ChartItem(51, 220050, "mmHg"),
    "Arterial BP Diastolic": ChartItem(8368, 220051, "mmHg"),
    "Arterial BP Mean": ChartItem(52, 220052, "mmHg"),
    "Non Invasive BP Systolic": ChartItem(455, 220179, "mmHg"),
    "Non Invasive BP Diastolic": ChartItem(8441, 220180, "mmHg"),
    "Non Invasive BP Mean": ChartItem(456, 220181, "mmHg"),
    "Temperature C": ChartItem(676, 223762, "Deg. C"),
    "Temperature F": ChartItem(678, 223761, "Deg. F"),
    "Code Status": ChartItem(128, 223758, None),
}
PANELS = {
    "count": ("wbc", "platelets", "hemoglobin", "hematocrit"),
    "chemistry": (
        "glucose",
        "creatinine",
        "bun",
        "sodium",
        "potassium",
        "chloride",
        "bicarbonate",
        "magnesium",
    ),
    "gas": ("paco2", "pao2", "ph", "lactate"),
    "coagulation": ("inr",),
    "extra": ("bands", "bilirubin", "albumin"),
}
_CONCEPTS = {concept.variable: concept for concept in load_concepts()}
LABS = {
    variable: LabItem(max(_CONCEPTS[variable].lab_items), _CONCEPTS[variable].unit, panel)
    for panel, variables in PANELS.items()
    for variable in variables
}
SPECIMEN_ITEM = 50800
# Keyed by the drug's name in PRESCRIPTIONS.
INFUSED = {
    "Vancomycin": InputItem(225798, "Vancomycin"),
    "Piperacillin-Tazobactam": InputItem(225893, "Piperacillin/Tazobactam (Zosyn)"),
    "CeftriaXONE": InputItem(225855, "Ceftriaxone"),
    "CefePIME": InputItem(225851, "Cefepime"),
    "Meropenem": InputItem(225883, "Meropenem"),
    "CefazoLIN": InputItem(225850, "Cefazolin"),
    "Acyclovir": InputItem(225837, "Acyclovir"),
    "NaCl 0.9%": InputItem(225158, "NaCl 0.9%", "Fluids/Intake"),
}
SPECIMENS = {"BLOOD CULTURE": 70012, "URINE": 70079, "MRSA SCREEN": 70091}
ORGANISMS = {"ESCHERICHIA COLI": 80002, "KLEBSIELLA PNEUMONIAE": 80004, "STAPH AUREUS COAG +": 80023}

# Items that no variable uses take ids that MIMIC-III leaves free.
UNUSED_ITEMS = 200
FIRST_UNUSED_CAREVUE = 9_000
FIRST_UNUSED_METAVISION = 229_000
FIRST_UNUSED_LAB = 59_000


def padding(relevant_rows: int, share: float) -> int:
    """How many unused rows to add for them to make up `share` of a table."""
    return round(relevant_rows * share / (1 - share))


def dictionary_tables() -> dict[str, pl.DataFrame]:
    charted = CHARTED | {
        f"Flowsheet item {n}": ChartItem(FIRST_UNUSED_CAREVUE + n, FIRST_UNUSED_METAVISION + n, None)
        for n in range(UNUSED_ITEMS)
    }
    items = [
        *((i.carevue, label, "carevue", "chartevents", None) for label, i in charted.items()),
        *((i.metavision, label, "metavision", "chartevents", None) for label, i in charted.items()),
        *((i.itemid, i.label, "metavision", "inputevents_mv", i.category) for i in INFUSED.values()),
        *(
            (itemid, label, "hospital", "microbiologyevents", category)
            for category, group in (("SPECIMEN", SPECIMENS), ("ORGANISM", ORGANISMS))
            for label, itemid in group.items()
        ),
    ]
    labs = [
        (SPECIMEN_ITEM, "SPECIMEN TYPE", "Blood", "gas"),
        *((lab.itemid, label, "Blood", lab.panel) for label, lab in LABS.items()),
        *((FIRST_UNUSED_LAB + n, f"Assay {n}", "Blood", "other") for n in range(UNUSED_ITEMS)),
    ]
    item_columns = ["ITEMID", "LABEL", "DBSOURCE", "LINKSTO", "CATEGORY"]
    return {
        "D_ITEMS": pl.DataFrame(items, item_columns, orient="row", infer_schema_length=None),
        "D_LABITEMS": pl.DataFrame(labs, ["ITEMID", "LABEL", "FLUID", "CATEGORY"], orient="row"),
    }
