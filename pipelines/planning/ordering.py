"""Which steps wait for which."""

from collections.abc import Iterable, Sequence
from functools import cache

from pipelines.planning.graph import ASSETS
from pipelines.planning.step import Step
from pipelines.study import Study


def awaited(study: Study, step: Step, among: Iterable[Step]) -> list[Step]:
    """Those of `among` that `step` needs or collects, or may collect once they are built.

    A recipe lists an extra step only after it is built, so the asset graph stands in until then.
    """
    asset = ASSETS[step.asset]
    recipe = asset.recipe(study, *step.partition)
    listed = {*recipe.needs, *recipe.collects}
    gathered = {
        name for dep in set(asset.deps) - {need.asset for need in recipe.needs} for name in _lineage(dep)
    }
    keys = dict(zip(asset.by, step.partition, strict=True))

    def agrees(other: Step) -> bool:
        pairs = zip(ASSETS[other.asset].by, other.partition, strict=True)
        return all(keys.get(dimension, key) == key for dimension, key in pairs)

    return [other for other in among if other in listed or (other.asset in gathered and agrees(other))]


def in_order(study: Study, steps: Sequence[Step]) -> list[Step]:
    """These steps and all that they need, each after those that it waits for."""
    ordered: dict[Step, None] = {}

    def visit(step: Step) -> None:
        if step not in ordered:
            needs = ASSETS[step.asset].recipe(study, *step.partition).needs
            for earlier in (*needs, *awaited(study, step, steps)):
                visit(earlier)
            ordered[step] = None

    for step in steps:
        visit(step)
    return list(ordered)


@cache
def _lineage(asset: str) -> frozenset[str]:
    """The asset and all that are upstream of it."""
    return frozenset({asset}).union(*map(_lineage, ASSETS[asset].deps))
