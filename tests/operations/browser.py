"""The UI in headless Chromium. `make screenshot` runs this to retake docs/images/lineage.png."""

import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import sync_playwright

from tests.operations.processes import PAVE, serving
from tests.operations.results import small_demo


@contextmanager
def browsing(url, width=2300, height=1400):
    """A page that can reach only `url`, and a list of all else that it tried to reach."""
    elsewhere = []

    def refuse(route):
        elsewhere.append(route.request.url)
        route.abort()

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": width, "height": height}, base_url=url)
        page.set_default_timeout(90_000)
        page.route(lambda address: not address.startswith(url), refuse)
        yield page, elsewhere
        browser.close()


def open_lineage(page):
    page.goto("/asset-groups")
    page.locator("svg").get_by_text("explanations").first.wait_for()
    page.keyboard.press("Alt+e")  # Expands every group.
    for name in ("CHARTEVENTS", "event_streams", "trained_model"):
        page.locator("svg").get_by_text(name, exact=True).first.wait_for()


def photograph_lineage(page, target):
    open_lineage(page)
    page.get_by_text("Hide navigation").click()
    page.reload()  # Fits the expanded graph to the window.
    page.wait_for_timeout(10_000)  # The nodes fill in one by one.
    boxes = [box for node in page.locator("svg foreignObject").all() if (box := node.bounding_box())]
    left, top = (min(box[side] for box in boxes) - 10 for side in "xy")
    width = max(box["x"] + box["width"] for box in boxes) + 10 - left
    height = max(box["y"] + box["height"] for box in boxes) + 10 - top
    page.screenshot(path=target, clip={"x": left, "y": top, "width": width, "height": height})


def take_screenshot(target):
    with tempfile.TemporaryDirectory() as scratch:
        study = Path(scratch, "demo-study")
        subprocess.run([*PAVE, *small_demo(study)], check=True)
        with serving([*PAVE, "ui", study], Path(scratch, "log")) as server:
            with browsing(server.url) as (page, _):
                photograph_lineage(page, target)
            server.process.send_signal(signal.SIGINT)
            server.process.wait()


if __name__ == "__main__":
    take_screenshot(sys.argv[1])
