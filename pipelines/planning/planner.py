"""Which steps are fresh, stale or missing, and why. The CLI, the UI and the schedule all ask here."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from pipelines.errors import PaveError
from pipelines.planning.digests import code_digests, digest, source_digests
from pipelines.planning.graph import ASSETS, wanted_steps
from pipelines.planning.stamps import Stamp, read_stamp
from pipelines.planning.step import Recipe, Step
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

    def __init__(self, study: Study) -> None:
        self.study = study
        self._fixed_parts: dict[Step, Parts] = {}
        self._code: dict[tuple[str, ...], dict[str, str]] = {}

    def recipe(self, step: Step) -> Recipe:
        return ASSETS[step.asset].recipe(self.study, *step.partition)

    def fingerprint(self, step: Step) -> str:
        return digest(self.parts(step))

    def parts(self, step: Step) -> Parts:
        """What the fingerprint is made of, kept apart so that a change can be named."""
        if step in self._fixed_parts:
            return self._fixed_parts[step]
        recipe = self.recipe(step)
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
        if not recipe.collects:
            self._fixed_parts[step] = parts
        return parts

    def files(self, step: Step) -> dict[str, str]:
        try:
            return source_digests(self.recipe(step).files(), self.study.bookkeeping / "source-digests.json")
        except OSError as error:
            raise PaveError(f"Cannot read {error.filename}: {error.strerror}.") from error

    def collect(self, step: Step) -> tuple[list[Step], dict[str, str]]:
        """The fresh steps that `step` gathers, and why the study's own other ones are left out."""
        candidates = self.recipe(step).collects
        own = set(wanted_steps(self.study)) if candidates else set()
        collected, left_out = [], {}
        for candidate in candidates:
            state = self.state(candidate) if candidate in own else self.extra_state(candidate)
            if state.kind == "fresh":
                collected.append(candidate)
            elif candidate in own:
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

    def outlook(self, steps: list[Step]) -> dict[Step, State]:
        """Like `state`, but a step that gathers pending ones is already stale."""
        states = {step: self.state(step) for step in steps}
        for step in steps:
            waiting = [s for s in self.recipe(step).collects if s in states and states[s].is_pending]
            if waiting and states[step].kind == "fresh":
                states[step] = State("stale", f"waits for {waiting[0]}")
        return states

    def _state_of_outputs(self, stamp: Stamp) -> State:
        for name, size in stamp.outputs.items():
            path = self.study.folder / name
            if not path.is_file():
                return State("missing", f"{name} was deleted")
            if path.stat().st_size != size:
                return State("stale", f"{name} was changed")
        return State("fresh")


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
