"""Which steps are fresh, stale or missing, and why. The CLI, the UI and the schedule all ask here."""

import json
import math
import os
from collections.abc import Container, Iterator, Mapping
from contextlib import suppress
from copy import copy
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any, Literal

from pipelines.errors import PaveError
from pipelines.planning.digests import code_digests, digest, file_digest, source_digests
from pipelines.planning.graph import ASSETS, wanted_steps
from pipelines.planning.ordering import in_order
from pipelines.planning.stamps import Stamp, read_stamp, stamped_steps, write_ahead_log
from pipelines.planning.step import Recipe, Step
from pipelines.sources.read_only import SourceFiles
from pipelines.study import Study

Parts = dict[str, dict[str, Any]]


@dataclass(frozen=True)
class State:
    kind: Literal["fresh", "stale", "missing", "refused"]
    reason: str = ""

    @property
    def is_pending(self) -> bool:
        return self.kind in ("stale", "missing")


class Planner:
    """Reads settings, code and source files once, and the study's stamps at each question."""

    def __init__(self, study: Study, read_limit: float = math.inf) -> None:
        """A `read_limit` on the bytes of touched source files is for quick looks, never for building."""
        self.study = study
        self._read_limit = read_limit
        self._fixed_parts: dict[Step, Parts] = {}
        self._code: dict[tuple[str, ...], dict[str, str]] = {}

    @cached_property
    def own_steps(self) -> set[Step]:
        """Those that pave.toml asks for."""
        return set(wanted_steps(self.study))

    @cached_property
    def source_files(self) -> SourceFiles:
        return self.study.source_files()

    def source_change(self) -> str | None:
        """How the source's files differ now from those that this planner's answers rest on."""
        step = Step("warehouse")
        try:
            return _describe_changes(self.parts(step), self.parts(step) | {"files": self.files(step)}) or None
        except PaveError as error:
            return str(error).rstrip(".")

    def snapshot(self) -> "Planner":
        """A planner that answers each question once: for many questions, with nothing built in between."""
        frozen = copy(self)
        for question in (Planner.recipe, Planner.parts, Planner.fingerprint, Planner.state):
            setattr(frozen, question.__name__, cache(question.__get__(frozen)))
        return frozen

    def recipe(self, step: Step) -> Recipe:
        asset = ASSETS[step.asset]
        if len(step.partition) != len(asset.by):
            raise PaveError(f"{step}: {asset.name} is built by {' and '.join(asset.by) or 'study'}.")
        return asset.recipe(self.study, *step.partition)

    def fingerprint(self, step: Step) -> str:
        return digest(self.parts(step))

    def parts(self, step: Step) -> Parts:
        """What the fingerprint is made of, kept apart so that a change can be named."""
        recipe = self.recipe(step)
        # What a step collects can grow, from nothing too, as extra steps are built.
        if step in self._fixed_parts and not recipe.collects:
            return self._fixed_parts[step]
        collected, left_out = self.collect(step)
        modules = (ASSETS[step.asset].module, *recipe.modules)
        code_key = (*modules, *recipe.sql)
        if code_key not in self._code:
            self._code[code_key] = code_digests(modules, recipe.sql)
        parts: Parts = {
            "settings": json.loads(json.dumps(dict(_flatten(recipe.settings)))),
            "files": self.files(step),
            "code": self._code[code_key],
            "inputs": {str(need): self.fingerprint(need) for need in (*recipe.needs, *collected)} | left_out,
        }
        if not recipe.collects and all(need in self._fixed_parts for need in recipe.needs):
            self._fixed_parts[step] = parts
        return parts

    def files(self, step: Step) -> dict[str, str]:
        known = self.study.bookkeeping / "source-digests.json"
        try:
            return source_digests(self.recipe(step).files(), known, self._read_limit)
        except OSError as error:
            raise PaveError(f"Cannot read {error.filename}: {error.strerror}.") from error

    def collect(self, step: Step) -> tuple[list[Step], dict[str, str]]:
        """The fresh steps that `step` gathers, and why the study's own other ones are left out."""
        collected, left_out = [], {}
        for candidate in self.recipe(step).collects:
            state = self.state(candidate) if candidate in self.own_steps else self.extra_state(candidate)
            if state.kind == "fresh":
                collected.append(candidate)
            elif candidate in self.own_steps:
                left_out[str(candidate)] = state.reason if state.kind == "refused" else "Not up to date."
        return collected, left_out

    def extra_state(self, step: Step) -> State:
        """The state of a step that was built once, which today's settings may no longer allow."""
        try:
            return self.state(step) if step.asset in ASSETS else State("stale", "no longer an asset")
        except PaveError as error:
            return State("stale", str(error))

    def state(self, step: Step) -> State:
        parts = self.parts(step)
        fingerprint = digest(parts)
        stamp = read_stamp(self.study, step)
        if stamp and stamp.fingerprint == fingerprint:
            return self._state_of_outputs(stamp)
        refusal = read_stamp(self.study, step, "refusals")
        if refusal and refusal.fingerprint == fingerprint:
            return State("refused", refusal.refusal or "")
        for need in self.recipe(step).needs:
            if (state := self.state(need)).kind == "refused":
                return state
        if stamp is None:
            return State("missing", "never built")
        return State("stale", _describe_changes(stamp.parts, parts))

    def is_ready(self, step: Step, coming: Container[Step] = ()) -> bool:
        """Whether all that `step` needs is fresh or `coming`, and it has something to collect if it collects."""
        recipe = self.recipe(step)
        if recipe.collects and not self.collect(step)[0]:
            return False
        return all(need in coming or self.state(need).kind == "fresh" for need in recipe.needs)

    def overview(self) -> tuple[dict[Step, State], dict[Step, State]]:
        """The states of the study's own steps, and of the extra ones that were built once."""
        own = self.outlook(wanted_steps(self.study))
        extras = [step for step in stamped_steps(self.study) if step not in own and step.asset in ASSETS]
        extras.sort(key=lambda step: list(ASSETS).index(step.asset))
        return own, {step: self.extra_state(step) for step in extras}

    def outlook(self, steps: list[Step]) -> dict[Step, State]:
        """Like `state`, but a step that gathers pending ones is already stale."""
        now = self.snapshot()
        states = {step: now.state(step) for step in in_order(self.study, steps)}
        for step in states:
            waiting = [s for s in now.recipe(step).collects if s in states and states[s].is_pending]
            if waiting and states[step].kind == "fresh":
                states[step] = State("stale", f"waits for {waiting[0]}")
        return states

    def _state_of_outputs(self, stamp: Stamp) -> State:
        for name, size in stamp.outputs.items():
            path = self.study.folder / name
            if not path.is_file():
                return State("missing", f"{name} was deleted")
            if _was_changed(path, size, stamp.contents.get(name)):
                return State("stale", f"{name} was changed")
        return State("fresh")


class PlannerWithoutSource(Planner):
    """Takes the source's files to be what the warehouse was built from, so that all else can still be judged."""

    def files(self, step: Step) -> dict[str, str]:
        stamp = read_stamp(self.study, step)
        return stamp.parts.get("files", {}) if stamp else {}


def _was_changed(path: Path, size: int, contents: tuple[int, str] | None) -> bool:
    stat = path.stat()
    if stat.st_size != size or write_ahead_log(path).exists():
        return True
    if contents is None or stat.st_mtime_ns == contents[0]:
        return False
    if _digest_at(path, stat.st_mtime_ns, stat.st_ctime_ns) != contents[1]:
        return True
    with suppress(OSError):  # A copy gets its time back, so that it is read only once.
        os.utime(path, ns=(stat.st_atime_ns, contents[0]))
    return False


@cache
def _digest_at(path: Path, *times: int) -> str:
    return file_digest(path)


def _flatten(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in settings.items():
        if isinstance(value, Mapping):
            yield from _flatten(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value


def _describe_changes(before: Parts, now: Parts) -> str:
    if not before:
        return "the last run stopped while publishing it"
    changes = []
    for kind, values in now.items():
        old = before.get(kind, {})
        for name in dict.fromkeys([*values, *old]):
            if old.get(name) != values.get(name):
                detail = f" from {old.get(name)} to {values.get(name)}" if kind == "settings" else ""
                changes.append(f"{name} changed{detail}")
    more = f"; and {len(changes) - 3} more" if len(changes) > 3 else ""
    return "; ".join(changes[:3]) + more
