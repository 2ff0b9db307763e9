"""The card is a stand-in that PyTorch counts but cannot start, as with a driver that is too old."""

import subprocess
import sys

SCRIPT = """
import torch
from pave_model.devices import working_device

def start(*arguments, **options):
    raise RuntimeError("The driver is too old.\\nA long backtrace")

torch.cuda.device_count, torch.ones = lambda: 1, start
print(working_device("auto"), working_device("auto"))
working_device("cuda")
"""


def test_auto_takes_the_cpu_and_says_why_once_while_cuda_is_refused():
    done = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True)
    assert done.stdout == "cpu cpu\n"
    assert done.stderr.count("Using the CPU, since the GPU cannot be used: The driver is too old.\n") == 1
    assert "ModelError: The device cuda cannot be used: The driver is too old." in done.stderr
