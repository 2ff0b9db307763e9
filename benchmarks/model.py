"""PAVE beside the literal equations: `python -m benchmarks model gpu`.

Both sides have the paper's settings, float32, and the product's loading, batches and Adam. On the
CPU, ours trains a round on each core, and the literal equations use all cores for one round.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch

from benchmarks.cohorts import physionet2012, random_folder, random_tables
from benchmarks.literal import LiteralTraining
from benchmarks.measure import (
    Options,
    Row,
    Unmeasured,
    Usage,
    median_of,
    run_function,
    run_here,
    run_self_timed,
)
from pave_model.batching import Streams
from pave_model.cores import cores, spread
from pave_model.crossval import cross_validate, split_folds
from pave_model.data import Dataset
from pave_model.devices import denormals_flushed, one_thread
from pave_model.encoding import Encoding
from pave_model.outcome import Outcome
from pave_model.pave.model import Pave
from pave_model.pave.network import PaveNetwork
from pave_model.registry import effective_settings
from pave_model.settings import Training
from pave_model.training import History, Trainer

CPU = torch.device("cpu")
SETTINGS = effective_settings("pave", Training())
BASELINE = "The literal equations"
REPEATS = 5  # of our side, which is too quick to time once


def random_cohort(samples: int, events: int, variables: int, boolean: bool) -> Dataset:
    return Dataset.from_tables(*random_tables([events] * samples, variables, boolean))


def rows(options: Options) -> Iterator[Row]:
    samples, events, longest = (70, 8, 100) if options.quick else (4096, 400, 10_000)
    vitals = random_folder(options, [events] * samples, variables=8)
    codes = random_folder(options, [events // 2] * samples, variables=5000, boolean=True)
    uneven = random_folder(options, [longest] + [events // 8] * 63, variables=8)
    yield _epoch_row(f"8 variables x {events} events", vitals, 4, "80")
    yield _scoring_row(f"8 variables x {events} events", vitals, 4, "80")
    yield _epoch_row(f"5,000 Boolean codes x {events // 2} events", codes, 4, "1")
    yield _epoch_row(f"one of {longest:,} events among short ones", uneven, 1, "1")
    if not options.quick:
        mortality = physionet2012(options)
        yield _epoch_row("PhysioNet 2012", mortality, 6, "50")
        yield _scoring_row("PhysioNet 2012", mortality, 12, "80")


def gpu_rows(options: Options) -> Iterator[Row]:
    if not torch.cuda.is_available():
        raise Unmeasured("there is no GPU")
    cohorts = {
        "8 variables x 400 events": random_folder(options, [400] * (200 if options.quick else 4096), 8)
    }
    if not options.quick:
        cohorts["PhysioNet 2012"] = physionet2012(options)
    training = Training(epochs=2 if options.quick else None, device="cuda")
    for name, folder in cohorts.items():
        ours = run_function(_on_gpu, _all_rounds, folder, training)
        theirs = run_function(_on_gpu, _literal_round, folder, training).result
        yield Row(
            f"Ten rounds on {name}, {torch.cuda.get_device_name()}, torch {torch.__version__} (GPU memory)",
            ours.result,
            f"{BASELINE}, ten times one round",
            theirs.scaled(training.folds),
            "20",
        )


def _epoch_row(name: str, folder: Path, steps: int, target: str) -> Row:
    ours, theirs = (run_self_timed(_epoch, folder, steps, literal) for literal in (False, True))
    return Row(f"An epoch, {name} (from {steps} of its steps)", ours, BASELINE, theirs, target)


def _scoring_row(name: str, folder: Path, every: int, target: str) -> Row:
    ours, theirs = (run_self_timed(_scoring, folder, every, literal) for literal in (False, True))
    return Row(f"Scoring {ours.result:,} samples, {name}", ours, BASELINE, theirs, target)


def _network(encoding: Encoding, literal: bool) -> PaveNetwork:
    torch.manual_seed(0)
    kind = LiteralTraining if literal else Pave
    return kind.build(encoding, SETTINGS, outputs=1)


@denormals_flushed()
def _epoch(folder: Path, timed: int, literal: bool) -> Usage:
    """Reading and encoding the cohort, plus `timed` steps from short to long, scaled to all steps."""

    def load() -> tuple[Encoding, Streams]:
        data = Dataset.read(folder)
        encoding = Encoding.fit(data)
        return encoding, Streams(data, encoding, CPU)

    load()  # the first call imports parts of Arrow
    loading = run_here(load)
    encoding, streams = loading.result
    steps = streams.shuffled(SETTINGS["batch_size"], np.random.default_rng(0))
    steps.sort(key=lambda step: streams.lengths[step].max())
    part = [steps[int((place + 0.5) * len(steps) / timed)] for place in range(timed)]
    trainers = [
        Trainer(_network(encoding, literal), streams, SETTINGS) for _ in range(1 if literal else cores())
    ]
    for trainer in trainers:
        trainer.learn(steps[0][-1:])
    repeats = 1 if literal else REPEATS

    def train(trainer: Trainer) -> None:
        for step in part * repeats:
            trainer.learn(step)

    training = (
        run_here(train, *trainers) if literal else run_here(spread, train, trainers, cores(), one_thread)
    )
    epoch = training.scaled(len(steps) / (timed * repeats * len(trainers)))
    return Usage(loading.seconds + epoch.seconds, (loading.cpu_seconds or 0) + (epoch.cpu_seconds or 0))


@torch.no_grad()
@denormals_flushed()
def _scoring(folder: Path, every: int, literal: bool) -> Usage:
    """From events in memory to outputs, for a share of the cohort's samples."""
    data = Dataset.read(folder).take(slice(None, None, every))
    encoding = Encoding.fit(data)
    model = Pave(_network(encoding, literal), encoding, Outcome(), {}, History(0, [], []))

    def score_literally(data: Dataset) -> None:
        streams, size = model.inputs(data), SETTINGS["batch_size"]
        by_length = np.argsort(streams.lengths)
        for first in range(0, len(data), size):
            for batch in streams.batches(by_length[first : first + size]):
                model.network(batch)

    score = score_literally if literal else model.predict
    score(data.take([0]))
    return replace(median_of(1 if literal else REPEATS, lambda: run_here(score, data)), result=len(data))


def _on_gpu(train: Callable[[Dataset, Training], None], folder: Path, training: Training) -> Usage:
    """Leaves out starting CUDA and loading its libraries, which a process does once."""
    train(Dataset.read(folder).take(slice(200)), replace(training, rounds=1, epochs=1))
    usage = run_here(lambda: train(Dataset.read(folder), training))
    return replace(usage, peak_bytes=torch.cuda.max_memory_reserved())


def _all_rounds(data: Dataset, training: Training) -> None:
    with TemporaryDirectory() as folder:
        cross_validate("pave", data, training, folder)


def _literal_round(data: Dataset, training: Training) -> None:
    assert data.fold is not None
    train, validation, test = (data.take(np.isin(data.fold, each)) for each in split_folds(training.folds, 0))
    model = LiteralTraining.fit(
        train, validation, effective_settings("pave", training), device=training.device
    )
    model.predict(validation)
    model.predict(test)
