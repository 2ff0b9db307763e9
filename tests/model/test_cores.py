"""Work on several cores: the same results as on one, and a clean stop."""

import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.metrics import average_precision_score, roc_auc_score

from pave_model import MODELS, cross_validate, crossval, load_rounds
from pave_model.cores import check_stopped, cores, spread
from pave_model.devices import on_cores
from pave_model.metrics import METRICS
from pave_model.pave import attention
from pave_model.training import Adam
from tests.model.cohorts import SMALL
from tests.model.test_crossval import contents

QUICK = replace(SMALL, epochs=2, width=8, bins=4)


@pytest.mark.parametrize("name", MODELS)
def test_the_files_do_not_depend_on_the_number_of_cores(name, stream_data, set_cores, tmp_path):
    state, data = torch.get_rng_state(), stream_data.take(slice(96))
    for count in (1, 3):
        set_cores(count)
        cross_validate(name, data, QUICK, tmp_path / str(count))
    assert contents(tmp_path / "1") == contents(tmp_path / "3")
    assert torch.get_rng_state().equal(state)


def test_one_round_shares_its_attention_among_the_cores(stream_data, set_cores, tmp_path, monkeypatch):
    monkeypatch.setattr(attention, "PAIRS_PER_BLOCK", 1000)
    effects = []
    for count in (1, 3):
        set_cores(count)
        cross_validate("pave", stream_data, replace(QUICK, rounds=1), tmp_path / str(count))
        model = load_rounds(tmp_path / str(count), "cpu")[0].model
        effects.append([each.effect.tolist() for each in model.contributions(stream_data)])
    assert contents(tmp_path / "1") == contents(tmp_path / "3")
    assert effects[0] == effects[1]


@pytest.mark.parametrize(("copies", "expected"), [(0.5, 1), (2, 2)])
def test_a_large_cohort_trains_fewer_rounds_at_once(
    copies, expected, stream_data, set_cores, tmp_path, monkeypatch
):
    set_cores(3)
    monkeypatch.setattr(crossval, "MOST_EVENTS", int(copies * len(stream_data.time)))
    threads = set()
    cross_validate(
        "pave", stream_data, QUICK, tmp_path, progress=lambda *_: threads.add(threading.get_ident())
    )
    assert len(threads) == expected


def test_each_piece_has_one_thread_and_the_caller_keeps_its_own(set_cores):
    set_cores(4)
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    try:
        seen = on_cores(lambda _: (torch.get_num_threads(), cores()), range(2), torch.device("cpu"))
        assert (seen, torch.get_num_threads()) == ([(1, 2), (1, 2)], 2)
    finally:
        torch.set_num_threads(before)


@pytest.mark.parametrize("error", [ValueError, KeyboardInterrupt])
def test_a_failure_or_ctrl_c_stops_the_other_pieces(error):
    both_running, finished = threading.Barrier(2), []

    def work(piece):
        both_running.wait(10)
        if piece and error is ValueError:
            raise ValueError
        if piece:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        for _ in range(1000):
            check_stopped()
            time.sleep(0.01)
        finished.append(piece)

    with pytest.raises(error):
        spread(work, range(2), 2, nullcontext)
    assert not finished


def test_training_honours_omp_num_threads_and_skips_slow_imports(tmp_path):
    script = f"""
import sys
from pave_model import Training, cores, cross_validate
from tests.model.cohorts import cohort
cross_validate("pave", cohort([5] * 24), Training(folds=3, epochs=1, width=4), {str(tmp_path)!r})
print(cores.cores(), "torch._dynamo" in sys.modules, "sklearn" in sys.modules)
"""
    environment = os.environ | {"OMP_NUM_THREADS": "7"}
    printed = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    assert printed.split() == ["7", "False", "False"]


def test_adam_and_the_binary_figures_are_the_libraries():
    random = np.random.default_rng(0)
    labels, scores = random.integers(2, size=200), random.integers(12, size=200) / 12
    assert METRICS["binary"](labels, scores) == pytest.approx(
        {"auroc": roc_auc_score(labels, scores), "auprc": average_precision_score(labels, scores)}
    )
    ours, theirs = (torch.nn.Parameter(torch.arange(5.0)) for _ in range(2))
    optimizers = Adam([ours], 0.1), torch.optim.Adam([theirs], 0.1)
    for _ in range(5):
        theirs.grad = None
        for weights, optimizer in zip((ours, theirs), optimizers, strict=True):
            weights.sin().sum().backward()
            optimizer.step()
    torch.testing.assert_close(ours, theirs)
