"""Who is in a cohort: the flow from the source, the paper's Tables 1 and 2, and the balance of its groups."""

import polars as pl

from pipelines.evaluation.tables import with_groups
from pipelines.report.blocks import (
    Block,
    Column,
    Flow,
    Grid,
    Row,
    Section,
    Table,
    cross_table,
    number,
    span,
    written,
)
from pipelines.report.charts import Chart, bars
from pipelines.report.results import SMALLEST_GROUP, WITHHELD, Results, plain, withhold

GROUPS_ACROSS = 4
SHOWN_VARIABLES = 60
NOT_RECORDED = "not recorded"


def population_section(cohort: Results) -> Section:
    attrition = cohort.table("event_streams", "attrition.csv")
    flow: list[Block] = []
    if attrition is not None:
        attrition = attrition.cast({"cases_left": pl.Int64})
        columns: dict[str, Column] = {
            "Step": "step",
            "Left": number("left"),
            "Dropped": number("dropped"),
            "Cases": number("cases_left"),
        }
        flow = [
            _flow(attrition),
            Section("Every step", [Table("Attrition", attrition, columns)], folded=True),
        ]
    balance = [
        _balance(cohort, "balance", "Cases and controls"),
        _balance(cohort, "unmatched_cases", "Cases kept, and those that found no controls"),
        _retention(cohort),
    ]
    blocks: list[Block] = [
        *flow,
        _characteristics(cohort),
        Section("What was measured", [_variables(cohort)], folded=True),
        Section("Balance, and the cases left out", [Grid(balance)], folded=True),
    ]
    return Section("Who is in the cohort", blocks)


def _flow(attrition: pl.DataFrame) -> Flow:
    """A box where the counting starts or turns to samples, and at the end; between them, each loss."""
    steps, before = [], None
    for step, left, dropped, _ in attrition.rows():
        if dropped:
            is_reason = step.startswith(("Left out: ", "Unknown outcome: "))
            reason = plain(step.removeprefix("Left out: ")) if is_reason else f"Did not meet: {step}"
            steps.append({"count": -dropped, "text": f"{reason} ({left:,} left)"})
        elif left != before:
            words = step.replace("Samples: ", "samples: ").replace("Recordings ", "recordings ")
            steps.append({"count": left, "text": words})
        before = left
    cases = attrition["cases_left"][-1]
    end = "in the cohort" + (f", {cases:,} of them cases" if cases else "")
    return Flow([*steps, {"count": before, "text": end}])


def attrition_chart(attrition: pl.DataFrame) -> Chart:
    name = pl.format("{}. {}", pl.int_range(1, pl.len() + 1), "step")
    return bars(attrition.select(name=name, value="left"), "Left after the step", width=640)


def _characteristics(cohort: Results) -> Block:
    table = cohort.table("cohort_tables", "tables/characteristics.parquet")
    if table is None:
        return None
    table = withhold(table, pl.col("patients"), table.columns[3:])
    columns: dict[str, Column] = {
        "Group": lambda row: plain(row["group"]),
        "Samples": number("samples"),
        "Patients": number("patients"),
        "Female": lambda row: (
            NOT_RECORDED
            if row["female_share"] is None and row["events_mean"] is not None
            else written(row["female_share"], ".0%")
        ),
        "Age": lambda row: (
            written(row["age_mean"], ".1f") + (f" ± {row['age_sd']:.1f}" if row["age_sd"] else "")
        ),
        "Median hours since entry": number("hours_since_entry_median", ".1f"),
        "Mean events": number("events_mean", ",.0f"),
    }
    return Table("Characteristics", table, columns, WITHHELD * (table["events_mean"].null_count() > 0))


def _variables(cohort: Results) -> Block:
    table = cohort.table("cohort_tables", "tables/variables.parquet")
    if table is None:
        return None
    figures = table.columns[2:]
    table = withhold(_with_patients(cohort, table), pl.col("patients"), figures).drop("patients")
    # The very name of a rare diagnosis can point to a patient.
    table = table.filter(pl.col("samples").is_not_null().any().over("variable"))
    units = {name: about.get("unit") for name, about in cohort.about["variables"].items()}
    unit = pl.col("variable").replace_strict(units, default=None, return_dtype=pl.String)
    table = table.with_columns(
        title=pl.concat_str(cohort.variable_title(), unit, separator="\n", ignore_nulls=True)
    )
    table = table.sort(-pl.sum("samples").over("variable").cast(int), "title", "group")
    groups = table["group"].unique(maintain_order=True)
    whole = cross_table(
        "Variables: the median (quartiles) of each sample's mean",
        table,
        {"Variable": "title"},
        "group",
        _measured,
        headings={name: plain(name) for name in groups},
    )
    cut = groups.len() > GROUPS_ACROSS or len(whole.shown or ()) > SHOWN_VARIABLES
    columns = dict(list(whole.columns.items())[: 1 + GROUPS_ACROSS])
    note = WITHHELD + " The download has the groups and variables that do not fit here." * cut
    return Table(whole.caption, table, columns, note, (whole.shown or [])[:SHOWN_VARIABLES])


def _with_patients(cohort: Results, table: pl.DataFrame) -> pl.DataFrame:
    if cohort.samples["subject_id"].is_unique().all():
        return table.with_columns(patients="samples")
    events = pl.scan_parquet(cohort.study.cohort_folder(cohort.name) / "events.parquet", glob=False)
    samples = with_groups(cohort.samples, cohort.about).lazy()
    measured = events.select("sample_id", "variable").unique().join(samples, on="sample_id")
    patients = measured.group_by("variable", "group").agg(patients=pl.n_unique("subject_id"))
    return table.join(patients.collect(engine="streaming"), on=["variable", "group"])


def _measured(row: Row) -> str:
    if row["samples"] is None:
        return written(None, "")
    if row["median"] is None:
        return f"in {row['share_measured']:.0%}"
    quartiles = span(row["lower_quartile"], row["upper_quartile"], ".4g")
    often = f"in {row['share_measured']:.0%}, {row['events_per_sample']:.1f} per sample"
    return f"{row['median']:.4g} ({quartiles})\n{often}"


def _balance(cohort: Results, name: str, caption: str) -> Block:
    table = cohort.table("cohort_tables", f"tables/{name}.parquet")
    if table is None:
        return None
    sides, counts, data = table.columns[1:3], table.row(0, named=True), table.slice(1)
    small = [side for side in sides if (counts[side] or 0) < SMALLEST_GROUP]
    if len(small) == len(sides):
        return None
    blank = [*small, "standardized_difference"] if small else []
    data = data.with_columns(pl.lit(None, pl.Float64).alias(column) for column in blank)

    def mean_of(side: str) -> Column:
        return lambda row: (
            NOT_RECORDED if row[side] is None and side not in small else written(row[side], ",.2f")
        )

    columns: dict[str, Column] = {
        "Mean or share": "trait",
        **{f"{plain(side)}\nn = {counts[side] or 0:,.0f}": mean_of(side) for side in sides},
        "Standardized difference": number("standardized_difference", "+.2f"),
    }
    return Table(
        caption, data, columns, WITHHELD if small else "A difference beyond ±0.1 counts as an imbalance."
    )


def _retention(cohort: Results) -> Block:
    table = cohort.table("event_streams", "retention.csv")
    if table is None:
        return None
    table = table.cast({"share_kept": pl.Float64})
    columns: dict[str, Column] = {
        "Onset after entry": "onset",
        **{plain(name): number(name) for name in ("cases", "matched", "kept")},
        "Share kept": number("share_kept", ".0%"),
    }
    return Table(
        "Cases kept, by time of onset", withhold(table, pl.col("cases"), table.columns[1:]), columns, WITHHELD
    )
