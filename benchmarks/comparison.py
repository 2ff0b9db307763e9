"""Train and compare models on cohort folders: `python -m benchmarks.comparison COHORT[:MODEL,...]... --out DIR`.

It needs only `pave_model`, so it runs on a GPU node that has no Dagster. The protocol is short: 2 of the 10
rounds, early stopping, and width 64 for the recurrent models. COHORT@SITE trains on the other sites and tests on SITE.
"""

import argparse
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pyarrow as pa

from pave_model.crossval import cross_validate, score_table
from pave_model.data import Dataset
from pave_model.evaluation.comparison import Comparison
from pave_model.evaluation.scored import Scored
from pave_model.explain.faithfulness import assess_faithfulness
from pave_model.files import read_document, read_table, write_table
from pave_model.metrics import MAIN_METRICS
from pave_model.registry import MODELS
from pave_model.rounds import load
from pave_model.settings import Training

RECURRENT = ("gru", "lstm", "retain", "ifm", "bilstm_attention")
EXPLAINED = ("pave", "pave_plus", "retain", "bilstm_attention", "rf", "lightgbm")


def short_protocol(model: str, folds: int, device: str) -> Training:
    patience = MODELS[model].defaults.get("patience") or (8 if model != "pave_plus" else None)
    return Training(
        folds, rounds=2, patience=patience, width=64 if model in RECURRENT else None, device=device
    )


def train(cohort: Path, site: str, model: str, out: Path, device: str) -> None:
    started, data = time.perf_counter(), Dataset.read(cohort)
    held_out = np.zeros(len(data), dtype=bool)
    if site:
        held_out = read_table(cohort / "samples.parquet")["site"].to_numpy() == site
    cross_validate(model, data.take(~held_out), short_protocol(model, data.folds or 10, device), out / model)
    if site:
        other = data.take(held_out)
        write_table(
            out / model / "external.parquet", score_table(other, 0, load(out / model, device).predict(other))
        )
    print(f"Trained {model} for {out.name} in {time.perf_counter() - started:.0f} s", flush=True)


def compare(cohort: Path, site: str, models: list[str], out: Path) -> str:
    samples, target = read_table(cohort / "samples.parquet"), read_document(cohort / "cohort.json")["target"]
    if site:
        scores = {name: Scored.of(samples, read_table(out / name / "external.parquet")) for name in models}
    else:
        folders = [*(out / name for name in models), *sorted(cohort.glob("shortcuts/*"))]
        scores = {folder.name: Scored.read(samples, folder, target) for folder in folders}
    comparison = Comparison(scores, target)
    rows = comparison.metrics().to_pylist()
    metrics = list(dict.fromkeys(row["metric"] for row in rows))
    table = [[name, *(_figure(row) for row in rows if row["model"] == name)] for name in scores]
    differences = [
        [f"{row['model']} - {row['other']}", row["metric"], _figure(row)]
        for row in comparison.differences().to_pylist()
        if "lightgbm" in (row["model"], row["other"]) and row["metric"] in MAIN_METRICS[target]
    ]
    return "\n\n".join(
        [
            f"## {out.name}",
            markdown(["model", *metrics], table),
            markdown(["pair", "metric", "difference"], differences),
        ]
    )


def faithfulness(cohort: Path, models: list[str], out: Path, device: str) -> str:
    folders = {name: out / name for name in models if name in EXPLAINED}
    tables = assess_faithfulness(folders, Dataset.read(cohort), out / "faithfulness", device=device)
    return "\n\n".join(
        [f"## Faithfulness on {out.name}", *(_whole(tables[name]) for name in ("faithfulness", "agreement"))]
    )


def markdown(header: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def _whole(table: pa.Table) -> str:
    rows = [
        [f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in row.values()]
        for row in table.to_pylist()
    ]
    return markdown(table.column_names, rows)


def _figure(row: dict[str, float | None]) -> str:
    parts = {"estimate": "{estimate:.3f}", "sd": "± {sd:.3f}", "low": "({low:.3f} to {high:.3f})"}
    return " ".join(part.format(**row) for name, part in parts.items() if row[name] is not None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "cohorts", nargs="+", help="a cohort folder, with every model that fits unless some are named"
    )
    parser.add_argument("--out", type=Path, required=True, help="finished rounds there are not trained again")
    parser.add_argument(
        "--jobs", type=int, default=1, help="models trained at a time; set OMP_NUM_THREADS to suit"
    )
    parser.add_argument("--gpu", default="", help="the models to train on CUDA, separated by commas")
    parser.add_argument(
        "--faithfulness", action="store_true", help="also on each cohort that trains all models"
    )
    options = parser.parse_args()
    with ProcessPoolExecutor(options.jobs, get_context("spawn")) as pool:
        plans = []
        for request in options.cohorts:
            place, _, named = request.partition(":")
            folder, _, site = place.partition("@")
            cohort, out = Path(folder), options.out / Path(place).name
            target = read_document(cohort / "cohort.json")["target"]
            models = (
                named.split(",") if named else [name for name in MODELS if target in MODELS[name].targets]
            )
            devices = {name: "cuda" if name in options.gpu.split(",") else "cpu" for name in models}
            trainings = [pool.submit(train, cohort, site, name, out, devices[name]) for name in models]
            plans.append((cohort, site, models, out, trainings, options.faithfulness and not (named or site)))
        explained = []
        for cohort, site, models, out, trainings, explain in plans:
            for training in trainings:
                training.result()
            print(compare(cohort, site, models, out), end="\n\n", flush=True)
            explained += [pool.submit(faithfulness, cohort, models, out, "cpu")] if explain else []
        for tables in explained:
            print(tables.result(), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
