"""A trained PAVE+: scores, and the signed effects of single findings and pairs that add up to them."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from safetensors.numpy import load_file, save

from pave_model.data import Dataset
from pave_model.files import saved_model, write_document
from pave_model.findings import Edges, fit_edges
from pave_model.interface import Contributions, PatternModel, require_known_variable
from pave_model.outcome import Outcome
from pave_model.plus.curves import Components, Curves
from pave_model.plus.effects import Effects
from pave_model.plus.naming import Naming, fit_usual, leading
from pave_model.plus.panel import SUMMARIES, Panel
from pave_model.tabular.summaries import bounded_parts

_MASKS_PER_PASS = 1 << 12


@dataclass(frozen=True)
class PavePlus(PatternModel):
    """As in PAVE, a sample with no known event gets the baseline and its demographic effect."""

    panel: Panel
    edges: Edges
    usual: np.ndarray
    effects: Effects

    @classmethod
    def fit(
        cls,
        train: Dataset,
        validation: Dataset,
        settings: Mapping[str, Any],
        *,
        seed: int = 0,
        device: str = "auto",
        on_epoch: Callable[[int], None] | None = None,
    ) -> Self:
        """Draws nothing at random, and needs no validation fold: the evidence sets the shrinkage."""
        Outcome.fit(train)  # refuses labels that are all alike
        train = train.take(train.lengths > 0)
        panel = Panel.fit(train)
        parts = bounded_parts(train, len(panel.slots) * len(SUMMARIES))
        table = np.concatenate([panel.summaries(part) for _, part in parts])
        edges, usual = fit_edges(train), fit_usual(table)
        abnormal = Naming(panel, edges, usual).abnormal(table)
        effects = Effects.fit(train, table, panel.rare_codes(train), abnormal, settings["width"])
        return cls(panel, edges, usual, effects)

    def known(self, data: Dataset) -> Dataset:
        return self.panel.known(data)

    @property
    def baseline(self) -> float:
        return self.effects.baseline.item()

    def demographic_effects(self, data: Dataset) -> np.ndarray:
        return self.effects.of_demographics(data)

    def outputs(self, data: Dataset) -> np.ndarray:
        events = [
            (self.effects.of_components(self._values(part)) + self.panel.rare_codes(part) @ self.effects.rare)
            * (part.lengths > 0)
            for _, part in self._parts(data)
        ]
        return self.baseline + self.demographic_effects(data) + np.concatenate(events)

    def predict(self, data: Dataset) -> np.ndarray:
        require_known_variable([self], data)
        return Outcome().scores(self.outputs(data))

    def masked_outputs(self, data: Dataset, rows: np.ndarray, masks: np.ndarray) -> np.ndarray:
        """A component depends on one variable, so it has one of two values under any mask."""
        effects, column = self.effects, {name: index for index, name in enumerate(data.variables)}
        # A variable that `data` lacks has the same value either way, so any column will do.
        slot, rare = (
            np.array([column.get(name, 0) for name in names], dtype=np.int64)
            for names in (self.panel.slots, self.panel.rare)
        )
        outputs = (self.baseline + self.demographic_effects(data))[rows]
        if not len(data.time):
            return outputs
        present = np.concatenate([self._values(part) for _, part in self._parts(data)])
        absent = effects.components.values(effects.curves, np.full((1, len(slot), len(SUMMARIES)), np.nan))
        codes, measured = self.panel.rare_codes(data), np.zeros((len(data), len(column)), dtype=bool)
        measured[data.owners, data.variable] = True
        for start in range(0, len(rows), _MASKS_PER_PASS):
            part = slice(start, start + _MASKS_PER_PASS)
            own, kept = rows[part], masks[part] & measured[rows[part]]
            values = np.where(kept[:, slot[effects.components.slot]], present[own], absent)
            events = effects.of_components(values) + codes[own].multiply(kept[:, rare]) @ effects.rare
            outputs[part] += events * kept.any(1)
        return outputs

    def finding_names(self, data: Dataset) -> list[tuple[str, str]]:
        """They cover the variables of training, since one that `data` lacks is "not measured"."""
        return self._naming.names()

    def event_findings(self, data: Dataset) -> tuple[np.ndarray, np.ndarray]:
        positions, findings, before = [], [], 0
        for _, part in self._parts(data):
            events, found = self._naming.of_events(part)
            positions.append(events + before)
            findings.append(found)
            before += len(part.time)
        return np.concatenate(positions), np.concatenate(findings)

    def contributions(self, data: Dataset) -> Iterator[Contributions]:
        """A pattern's rate is its share of the sample's absolute effects."""
        effects, naming = self.effects, self._naming
        usual_rare = effects.rare * effects.rare_means
        for first, part in self._parts(data):
            table, rare = self.panel.summaries(part), self.panel.rare_codes(part)
            terms, found = effects.components.terms(effects.curves, table), naming.of_summaries(table)
            for row in np.flatnonzero(part.lengths):
                codes = rare.indices[rare.indptr[row] : rare.indptr[row + 1]]
                own = np.concatenate([naming.rare_present[codes], naming.rare_absent, found[row].ravel()])
                findings, index = np.unique(own, return_inverse=True)
                of_codes, of_rest, of_panel = np.split(index, [len(codes), -found[row].size])
                held = of_panel.reshape(table.shape[1:])
                singles, by_slot, influence = effects.split(terms[row], held, len(findings))
                pairs, lead = np.zeros((len(findings), len(findings))), leading(findings, held, influence)
                pairs[np.ix_(lead, lead)] = by_slot
                singles[of_codes] += effects.rare[codes] - usual_rare[codes]
                singles[of_rest] += usual_rare[codes].sum() - usual_rare.sum()
                single_sizes, pair_sizes = np.abs(singles) + np.finfo(float).tiny, np.abs(pairs)
                total = single_sizes.sum() + pair_sizes.sum()
                yield Contributions(
                    first + int(row), findings, pair_sizes / total, pairs, single_sizes / total, singles
                )

    def save(self, folder: Path) -> None:
        arrays = asdict(self.effects)
        arrays |= {**arrays.pop("curves"), **arrays.pop("components"), "usual": self.usual}
        contiguous = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
        (folder / "weights.safetensors").write_bytes(save(contiguous))
        write_document(folder / "model.json", {"encoding": asdict(self.panel), "edges": self.edges})

    @classmethod
    def load(cls, folder: Path, device: str = "auto") -> Self:
        with saved_model(folder) as saved:
            arrays = load_file(folder / "weights.safetensors")
            curves, components = (
                {each.name: arrays.pop(each.name) for each in fields(kind)} for kind in (Curves, Components)
            )
            usual = arrays.pop("usual")
            effects = Effects(Curves(**curves), Components(**components), **arrays)
            return cls(Panel(**saved["encoding"]), saved["edges"], usual, effects)

    @cached_property
    def _naming(self) -> Naming:
        return Naming(self.panel, self.edges, self.usual)

    def _parts(self, data: Dataset) -> Iterator[tuple[int, Dataset]]:
        cells = len(self.effects.components.slot) * len(SUMMARIES)
        return ((first, self.known(part)) for first, part in bounded_parts(data, cells))

    def _values(self, data: Dataset) -> np.ndarray:
        return self.effects.components.values(self.effects.curves, self.panel.summaries(data))


MODEL = PavePlus
