"""LABEVENTS: panels about twice a day, blood gases with their specimen, and clinic visits."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from pipelines.synthetic import items
from pipelines.synthetic.frames import as_text, chance, repeat, shifted, some, uniform
from pipelines.synthetic.physiology import measure

# The share of routine draws that include each panel. A sepsis work-up includes them all.
PANEL_SHARES = {"count": 0.8, "chemistry": 0.85, "gas": 0.5, "coagulation": 0.45, "extra": 0.2}
TEXT_BOUNDS = {"glucose": "GREATER THAN 500", "bilirubin": "<0.1", "platelets": "<5"}
# Labs have fewer unused rows than charts do in MIMIC-III.
UNUSED_RELATIVE_TO_CHARTS = 0.75


def lab_events(stays: pl.DataFrame, irrelevant_share: float, rng: np.random.Generator) -> pl.DataFrame:
    draws = _blood_draws(stays, rng)
    relevant = pl.concat(_results(draws, rng), how="diagonal")
    count = items.padding(relevant.height, irrelevant_share * UNUSED_RELATIVE_TO_CHARTS)
    irrelevant = pl.DataFrame(
        {
            "draw": draws["draw"].gather(rng.integers(draws.height, size=count)),
            "ITEMID": items.FIRST_UNUSED_LAB + rng.integers(items.UNUSED_ITEMS, size=count),
            "VALUENUM": rng.lognormal(2, 1, count).round(1),
        }
    )
    rows = pl.concat([relevant, irrelevant], how="diagonal").sort("draw", maintain_order=True)
    return rows.hstack(draws.select("SUBJECT_ID", "HADM_ID", "CHARTTIME")[rows["draw"]]).with_columns(
        VALUE=pl.coalesce("VALUE", as_text(pl.col("VALUENUM")))
    )


def _blood_draws(stays: pl.DataFrame, rng: np.random.Generator) -> pl.DataFrame:
    routine = repeat(stays, stays["hours"].to_numpy() // 12 + 1)
    routine = routine.with_columns(hour=pl.col("step") * 12 + uniform(routine, -2, 2, rng))
    work_up = stays.filter("septic").with_columns(hour="flare_hour", work_up=True)
    clinic = some(stays, 0.8, rng)
    clinic = clinic.with_columns(hour=-uniform(clinic, 200, 600, rng))
    draws = (
        pl.concat([routine, work_up, clinic], how="diagonal")
        .filter(pl.col("hour") < pl.col("hours"))
        .sort("ICUSTAY_ID", "hour", maintain_order=True)
        .with_row_index("draw")
    )
    linked = (pl.col("hour") > -24) & chance(draws, 0.92, rng)
    return draws.with_columns(
        CHARTTIME=shifted("intime", pl.col("hour")), HADM_ID=pl.when(linked).then("HADM_ID")
    )


def _results(draws: pl.DataFrame, rng: np.random.Generator) -> Iterator[pl.DataFrame]:
    values = measure(draws, rng, *(name for name in items.LABS if name != "hematocrit"))
    values["hematocrit"] = (values["hemoglobin"] * rng.normal(3, 0.07, draws.height)).round(1)
    venous = rng.random(draws.height) < 0.15
    values["pao2"] = np.where(venous, (values["pao2"] * 0.4).round(), values["pao2"])
    values["paco2"] += 6 * venous
    work_up = draws["work_up"].is_not_null().to_numpy()
    ordered = {panel: work_up | (rng.random(draws.height) < share) for panel, share in PANEL_SHARES.items()}
    for variable, lab in items.LABS.items():
        bound = pl.when(chance(draws, 0.004, rng)).then(pl.lit(TEXT_BOUNDS.get(variable), pl.String))
        yield draws.select(
            "draw",
            ITEMID=pl.lit(lab.itemid, pl.Int64),
            VALUE=bound,
            VALUENUM=pl.when(bound.is_null()).then(pl.Series(values[variable])),
            VALUEUOM=pl.lit(lab.unit),
        ).filter(ordered[lab.panel])
    yield draws.select(
        "draw",
        ITEMID=pl.lit(items.SPECIMEN_ITEM, pl.Int64),
        VALUE=pl.when(pl.Series(venous)).then(pl.lit("VEN")).otherwise(pl.lit("ART")),
    ).filter(ordered["gas"])
