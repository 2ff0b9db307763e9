"""Charts are drawn in a process of their own, since the renderer aborts where it cannot reserve memory.

It reserves over 16 GB of address space, which `ulimit -v` on a cluster may not allow.
"""

import atexit
import json
import os
import subprocess
import sys
from base64 import b64encode
from contextlib import suppress
from functools import cache
from threading import Lock
from typing import Any, Literal

NOT_DRAWN = "Charts could not be drawn, as the renderer stopped. A limit such as ulimit -v does that."
_turn = Lock()


def draw(chart: dict[str, Any], form: Literal["svg", "png"]) -> str | None:
    """SVG text, or a PNG in base64. None where it cannot be drawn."""
    with _turn:
        renderer, answer = _renderer(os.getpid()), ""
        assert renderer.stdin and renderer.stdout
        if renderer.returncode is not None:
            return None
        try:
            with suppress(OSError):
                print(json.dumps([form, chart]), file=renderer.stdin, flush=True)
                answer = renderer.stdout.readline()
        except BaseException:
            _renderer.cache_clear()  # Its late answer would be taken for the next chart's.
            raise
        if not answer:
            renderer.wait()
        drawing, fault = json.loads(answer) if answer else (None, NOT_DRAWN)
    if fault:
        print(fault, file=sys.stderr)
    return drawing


@cache
def _renderer(owner: int) -> subprocess.Popen[str]:
    """One for each process, as a forked one must not share its parent's."""
    pipes: dict[str, Any] = {
        "stdin": subprocess.PIPE,
        "stdout": subprocess.PIPE,
        "stderr": subprocess.DEVNULL,
    }
    renderer = subprocess.Popen([sys.executable, "-P", __file__], text=True, **pipes)
    atexit.register(renderer.kill)
    return renderer


def _serve() -> None:
    import vl_convert

    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # A core file would hold a patient's chart.
    for form, chart in map(json.loads, sys.stdin):
        try:
            if form == "svg":
                answer = vl_convert.vegalite_to_svg(chart, allowed_base_urls=[]), ""
            else:
                answer = b64encode(vl_convert.vegalite_to_png(chart, allowed_base_urls=[])).decode(), ""
        except ValueError as error:
            answer = "", f"A chart could not be drawn: {str(error).splitlines()[0]}"
        print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    _serve()
