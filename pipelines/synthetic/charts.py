"""CHARTEVENTS: hourly vital signs, code status, other flowsheet rows and charting mistakes."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from pipelines.synthetic import items
from pipelines.synthetic.frames import (
    STAY_KEYS,
    as_text,
    chance,
    choose,
    repeat,
    shifted,
    uniform,
)
from pipelines.synthetic.physiology import Values, measure

MISSED_SHARE = 0.05
FLOWSHEET_TEXTS = ["Normal Sinus", "None", "Arm, Left Upper", "30 Degrees", 'Tape at 9" mark']


def chart_events(stays: pl.DataFrame, irrelevant_share: float, rng: np.random.Generator) -> pl.DataFrame:
    rounds = _nursing_rounds(stays, rng)
    vitals = _with_mistakes(pl.concat(_vital_signs(rounds, rng)), rng)
    relevant = pl.concat([vitals, _code_status(rounds)], how="diagonal")
    irrelevant = _flowsheet(rounds, items.padding(relevant.height, irrelevant_share), rng)
    rows = pl.concat([relevant, irrelevant], how="diagonal").sort("round", maintain_order=True)
    context = rounds.select(*STAY_KEYS, "CHARTTIME", "STORETIME", "CGID", "metavision", "unlinked")
    metavision = pl.col("metavision")
    return rows.hstack(context[rows["round"]]).with_columns(
        ICUSTAY_ID=pl.when(~pl.col("unlinked")).then("ICUSTAY_ID"),
        VALUE=pl.coalesce("VALUE", as_text(pl.col("VALUENUM"))),
        WARNING=pl.when(metavision).then(0),
        ERROR=pl.when(metavision).then(pl.col("flagged").fill_null(False).cast(pl.Int8)),
        STOPPED=pl.when(~metavision).then(pl.lit("NotStopd")),
    )


def _nursing_rounds(stays: pl.DataFrame, rng: np.random.Generator) -> pl.DataFrame:
    """One row for each full hour on the clock between entry and the end of charting."""
    stays = stays.with_columns(
        arterial_line=chance(stays, 0.4, rng),
        celsius=chance(stays, 0.2, rng),
        CGID=rng.integers(14_000, 21_000, stays.height),
    )
    rounds = (
        repeat(stays, stays["hours"].to_numpy() + 1)
        .with_columns(CHARTTIME=shifted("intime", pl.col("step") + 1).dt.truncate("1h"))
        .filter(pl.col("CHARTTIME") <= pl.col("end"))
        .with_row_index("round")
    )
    return rounds.with_columns(
        hour=(pl.col("CHARTTIME") - pl.col("intime")).dt.total_minutes() / 60,
        STORETIME=shifted("CHARTTIME", uniform(rounds, 0, 0.7, rng)),
        unlinked=chance(rounds, 0.003, rng),
    )


def _vital_signs(rounds: pl.DataFrame, rng: np.random.Generator) -> Iterator[pl.DataFrame]:
    hourly = ["heart_rate", "respiratory_rate", "spo2", "systolic_bp", "diastolic_bp"]
    values = measure(rounds, rng, *hourly, "temperature", "glucose")
    systolic = np.maximum(values["systolic_bp"], 45)
    diastolic = np.minimum(values["diastolic_bp"], systolic - 12)
    celsius = values["temperature"]
    fahrenheit = (celsius * 1.8 + 32).round(1)
    metavision, step = rounds["metavision"].to_numpy(), rounds["step"].to_numpy()

    def due(every: int) -> np.ndarray:
        return (step % every == 0) & (rng.random(rounds.height) > MISSED_SHARE)

    def rows(name: str, value: Values, charted: np.ndarray) -> pl.DataFrame:
        item = items.CHARTED[name]
        return (
            pl.DataFrame(
                {
                    "round": rounds["round"],
                    "ITEMID": np.where(metavision, item.metavision, item.carevue),
                    "VALUENUM": value,
                }
            )
            .filter(charted)
            .with_columns(VALUEUOM=pl.lit(item.unit), metavision=metavision[charted])
        )

    yield rows("Heart Rate", values["heart_rate"], due(1))
    yield rows("Respiratory Rate", values["respiratory_rate"], due(1))
    yield rows("SpO2", np.minimum(values["spo2"], 100), due(1))
    yield rows("Fingerstick Glucose", values["glucose"], due(6))

    pressure_due, line = due(1), rounds["arterial_line"].to_numpy()
    for method, used in (("Arterial", line), ("Non Invasive", ~line)):
        yield rows(f"{method} BP Systolic", systolic, pressure_due & used)
        yield rows(f"{method} BP Diastolic", diastolic, pressure_due & used)
        yield rows(f"{method} BP Mean", ((systolic + 2 * diastolic) / 3).round(), pressure_due & used)

    temperature_due, in_celsius = due(3), rounds["celsius"].to_numpy()
    celsius_item = in_celsius ^ (rng.random(rounds.height) < 0.01)
    reading = np.where(in_celsius, celsius, fahrenheit)
    # CareVue kept single precision, so that 100.4 F reads 100.40000152587891.
    reading = np.where(metavision, reading, reading.astype(np.float32))
    yield rows("Temperature C", reading, temperature_due & celsius_item)
    yield rows("Temperature F", reading, temperature_due & ~celsius_item)


def _with_mistakes(vitals: pl.DataFrame, rng: np.random.Generator) -> pl.DataFrame:
    """A few impossible values, and in MetaVision believable wrong ones that carry the flag."""
    flagged = pl.col("metavision") & chance(vitals, 0.002, rng)
    value = pl.col("VALUENUM")
    return vitals.with_columns(
        flagged=flagged,
        VALUENUM=pl.when(flagged)
        .then((value * 0.6).round())
        .when(chance(vitals, 0.0005, rng))
        .then(0.0)
        .when(chance(vitals, 0.0003, rng))
        .then((value * 101).round())
        .otherwise(value),
    ).drop("metavision")


def _code_status(rounds: pl.DataFrame) -> pl.DataFrame:
    def by_system(carevue: str | int, metavision: str | int) -> pl.Expr:
        return pl.when("metavision").then(pl.lit(metavision)).otherwise(pl.lit(carevue))

    item = items.CHARTED["Code Status"]
    comfort = (pl.col("hour") >= pl.col("comfort_hour")).fill_null(False)
    return rounds.filter(comfort | (pl.col("step") % 12 == 0)).select(
        "round",
        ITEMID=by_system(item.carevue, item.metavision).cast(pl.Int64),
        VALUE=pl.when(comfort)
        .then(by_system("Comfort Measures", "Comfort measures only"))
        .when("do_not_resuscitate")
        .then(by_system("Do Not Resuscita", "DNR (do not resuscitate)"))
        .otherwise(by_system("Full Code", "Full code")),
    )


def _flowsheet(rounds: pl.DataFrame, count: int, rng: np.random.Generator) -> pl.DataFrame:
    """Rows that no variable uses: even items hold text and odd ones numbers."""
    rows = rounds.select("round", "metavision")[np.sort(rng.integers(rounds.height, size=count))]
    kind = rng.integers(items.UNUSED_ITEMS, size=count)
    first_item = np.where(
        rows["metavision"].to_numpy(), items.FIRST_UNUSED_METAVISION, items.FIRST_UNUSED_CAREVUE
    )
    is_text = pl.Series(kind % 2 == 0)
    return rows.select(
        "round",
        ITEMID=pl.Series(first_item + kind),
        VALUE=pl.when(is_text).then(choose(FLOWSHEET_TEXTS, count, rng)),
        VALUENUM=pl.when(~is_text).then(uniform(rows, 0, 160, rng).round()),
    )
