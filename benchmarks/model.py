"""PAVE's folded form beside the literal equations: `python -m benchmarks.model`.

Both run in the product's training loop, so a step includes batching and Adam.
"""

import argparse
import time
from collections.abc import Callable
from statistics import median

import numpy as np
import torch

from benchmarks.literal import LiteralPave
from pave_model.batching import Streams
from pave_model.data import Dataset
from pave_model.encoding import Encoding
from pave_model.pave.network import PaveNetwork
from pave_model.registry import effective_settings
from pave_model.settings import Training
from pave_model.training import Trainer, choose_device, denormals_flushed


def random_cohort(samples: int, events: int, variables: int, boolean: bool) -> Dataset:
    random = np.random.default_rng(0)
    total = samples * events
    return Dataset.from_tables(
        {
            "sample_id": np.arange(samples),
            "label": random.integers(2, size=samples),
            "age": random.integers(18, 95, samples),
            "gender": random.choice(["F", "M"], samples),
        },
        {
            "sample_id": np.arange(total) // events,
            "time": random.integers(48 * 60, size=total).astype("M8[m]").astype("M8[us]"),
            "variable": random.integers(variables, size=total).astype(str),
            "value": np.full(total, np.nan) if boolean else random.normal(size=total),
        },
    )


def seconds(work: Callable[[], object], repeats: int) -> float:
    """The median time of `repeats` calls, after one to warm up."""
    times = []
    for _ in range(repeats + 1):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return median(times[1:])


def measure(kind: type[PaveNetwork], data: Dataset, device: str, repeats: int) -> list[float]:
    """Seconds for a training step and for scoring, on `data` as one batch."""
    settings = effective_settings("pave", Training(batch_size=len(data)))
    encoding = Encoding.fit(data)
    streams = Streams(data, encoding, choose_device(device))
    torch.manual_seed(0)
    network = kind(len(encoding.measured), len(encoding.boolean), settings["width"])
    trainer = Trainer(network.to(streams.device), streams, settings)
    random = np.random.default_rng(0)
    # Both calls return a Python number, so they wait for a GPU to finish.
    return [
        seconds(lambda: trainer.epoch(random), repeats),
        seconds(lambda: trainer.evaluate(streams), repeats),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--variables", type=int, default=8)
    parser.add_argument("--events", type=int, default=400)
    parser.add_argument("--boolean", action="store_true", help="events without values")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--repeats", type=int, default=3, help="10 times as many when folded")
    options = parser.parse_args()
    data = random_cohort(64, options.events, options.variables, options.boolean)
    with denormals_flushed():
        literal = measure(LiteralPave, data, options.device, options.repeats)
        folded = measure(PaveNetwork, data, options.device, 10 * options.repeats)
    print(
        f"{options.variables} variables, {options.events} events, batch 64, width 512, "
        f"{options.device}, {torch.get_num_threads()} threads"
    )
    for name, slow, fast in zip(("training step", "scoring"), literal, folded, strict=True):
        print(f"{name:14} literal {slow:.3f} s   folded {fast:.4f} s   {slow / fast:.1f}x")


if __name__ == "__main__":
    main()
