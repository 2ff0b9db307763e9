"""The command line in a process of its own, and servers on loopback."""

import json
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from urllib.request import ProxyHandler, Request, build_opener

import psutil

PAVE = [sys.executable, "-c", "from pipelines.cli import main; main()"]
PATIENCE = 240


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def until(condition, what):
    deadline = time.monotonic() + PATIENCE
    while not (found := condition()):
        assert time.monotonic() < deadline, f"Gave up waiting for {what}"
        time.sleep(0.2)
    return found


def of_the_living(processes, action):
    """Any process may end between being listed and being asked. While it ends, only root may look at it."""
    results = []
    for process in processes:
        with suppress(psutil.NoSuchProcess, psutil.AccessDenied):
            results.append(action(process))
    return results


def kill_tree(process):
    with suppress(psutil.NoSuchProcess):
        of_the_living([process, *process.children(recursive=True)], psutil.Process.kill)


@contextmanager
def started(command, log, **options):
    """A background process that does not outlive the test, nor do its children."""
    with log.open("w") as output:
        process = psutil.Popen(
            list(map(str, command)), stdin=subprocess.DEVNULL, stdout=output, stderr=output, **options
        )
    try:
        yield process
    finally:
        if process.poll() is None:
            kill_tree(process)
        process.wait()


class Dagster:
    """A webserver, asked what the UI's own pages ask."""

    def __init__(self, process, port, log):
        self.process, self.port, self.log = process, port, log
        self.url = f"http://127.0.0.1:{port}"

    def ask(self, query, **variables):
        body = json.dumps({"query": query, "variables": variables}).encode()
        request = Request(f"{self.url}/graphql", body, {"Content-Type": "application/json"})
        with build_opener(ProxyHandler({})).open(request, timeout=60) as response:
            answer = json.load(response)
        assert "errors" not in answer, answer["errors"]
        return answer["data"]

    def assets(self):
        assert self.process.poll() is None, self.log.read_text()
        with suppress(OSError):
            return {
                node["assetKey"]["path"][-1]
                for node in self.ask("{assetNodes{assetKey{path}}}")["assetNodes"]
            }


@contextmanager
def serving(command, log, **options):
    port = free_port()
    with started([*command, "--port", port], log, **options) as process:
        server = Dagster(process, port, log)
        until(server.assets, "the webserver")
        yield server
