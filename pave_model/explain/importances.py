"""What models say of their own variables: attention weights, event contributions and tree importances."""

from collections.abc import Sequence

import numpy as np

from pave_model.data import Dataset
from pave_model.interface import AttentionModel, EventModel, ImportanceModel, Model, PatternModel
from pave_model.rounds import Round

SIGNED = ("shapley", "effect", "events")  # the other methods only say how much a variable mattered


def own_scores(model: Model, data: Dataset) -> dict[str, np.ndarray]:
    """Each method that the model has, as [samples, variables]."""
    scores = {}
    if isinstance(model, PatternModel):
        scores["rate"], scores["effect"] = _pattern_scores(model, data)
    if isinstance(model, EventModel):
        known = model.known(data)
        scores["events"] = np.zeros((len(data), len(data.variables)))
        np.add.at(scores["events"], (known.owners, known.variable), model.event_contributions(data))
    if isinstance(model, AttentionModel):
        scores["attention"] = attention_weights(model, data)
    return scores


def attention_weights(model: AttentionModel, data: Dataset) -> np.ndarray:
    """As [samples, variables], for the variables of `data`."""
    names, weights = model.variable_attention(data)
    columns, absent = dict(zip(names, weights.T, strict=True)), np.zeros(len(data))
    return np.column_stack([columns.get(name, absent) for name in data.variables])


def tree_importances(rounds: Sequence[Round], variables: Sequence[str]) -> np.ndarray | None:
    """Each variable's mean over the rounds, or None for a model without trees."""
    shares = [each.model.variable_importances() for each in rounds if isinstance(each.model, ImportanceModel)]
    return np.mean([[each.get(name, 0) for name in variables] for each in shares], 0) if shares else None


def _pattern_scores(model: PatternModel, data: Dataset) -> np.ndarray:
    """Rates and effects, with each pair's split evenly between its two variables."""
    column = {name: index for index, name in enumerate(data.variables)}
    # A spare last column takes the findings about something that `data` never holds.
    variable = np.array([column.get(name, -1) for name, _ in model.finding_names(data)], dtype=np.int64)
    scores = np.zeros((2, len(data), len(data.variables) + 1))
    for found in model.contributions(data):
        parts = (found.rate, found.single_rate), (found.effect, found.single_effect)
        for total, (pairs, singles) in zip(scores[:, found.row], parts, strict=True):
            if pairs.size:
                np.add.at(total, variable[found.findings], (pairs.sum(0) + pairs.sum(1)) / 2)
            if singles is not None:
                np.add.at(total, variable[found.findings], singles)
    return scores[..., :-1]
