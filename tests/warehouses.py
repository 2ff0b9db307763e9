"""Build the warehouse of any source."""

from pipelines.concepts import load_concepts
from pipelines.labels.build import build_labels
from pipelines.labels.settings import LabelSettings
from pipelines.sources import source_class
from pipelines.warehouse.build import build_warehouse


def warehouse_of(kind, data, folder, **settings):
    target = folder / f"{kind}-{len(list(folder.glob('*.duckdb')))}.duckdb"
    build_warehouse(source_class(kind)(kind=kind, path=data, **settings), target, load_concepts())
    return target


def labels_of(warehouse, task):
    return build_labels(warehouse, task, task, LabelSettings())
