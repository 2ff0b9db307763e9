"""Takes SIGNAL EVENT PATTERN ARGUMENTS: runs pave, and signals it at the first matching file operation."""

import os
import re
import signal
import sys

from pipelines.cli import main

name, wanted, pattern = sys.argv[1:4]
del sys.argv[1:4]
armed = [True]


def watch(event, arguments):
    if event == wanted and armed and re.search(pattern, " -> ".join(map(str, arguments[:2]))):
        armed.clear()
        os.kill(os.getpid(), signal.Signals[name])


sys.addaudithook(watch)
main()
