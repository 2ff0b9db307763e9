"""The items that the made-up hospital charts, and its dictionaries D_ITEMS and D_LABITEMS."""

from typing import NamedTuple

import polars as pl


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
LABS = {
    "wbc": LabItem(51301, "K/uL", "count"),
    "platelets": LabItem(51265, "K/uL", "count"),
    "hemoglobin": LabItem(51222, "g/dL", "count"),
    "hematocrit": LabItem(51221, "%", "count"),
    "glucose": LabItem(50931, "mg/dL", "chemistry"),
    "creatinine": LabItem(50912, "mg/dL", "chemistry"),
    "bun": LabItem(51006, "mg/dL", "chemistry"),
    "sodium": LabItem(50983, "mEq/L", "chemistry"),
    "potassium": LabItem(50971, "mEq/L", "chemistry"),
    "chloride": LabItem(50902, "mEq/L", "chemistry"),
    "bicarbonate": LabItem(50882, "mEq/L", "chemistry"),
    "magnesium": LabItem(50960, "mg/dL", "chemistry"),
    "paco2": LabItem(50818, "mm Hg", "gas"),
    "pao2": LabItem(50821, "mm Hg", "gas"),
    "ph": LabItem(50820, "units", "gas"),
    "lactate": LabItem(50813, "mmol/L", "gas"),
    "inr": LabItem(51237, None, "coagulation"),
    "bands": LabItem(51144, "%", "extra"),
    "bilirubin": LabItem(50885, "mg/dL", "extra"),
    "albumin": LabItem(50862, "g/dL", "extra"),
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
