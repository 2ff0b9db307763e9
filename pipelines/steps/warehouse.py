"""Source files to warehouse.duckdb."""

from pipelines import schemas
from pipelines.checks import check_schemas, doubtful_rows
from pipelines.concepts import load_concepts
from pipelines.database import connect
from pipelines.planning.step import Built, Work
from pipelines.warehouse.build import build_warehouse


def build(work: Work) -> Built:
    study = work.study
    path = work.out / study.warehouse.name
    build_warehouse(study.source, path, load_concepts(study.concepts_file))
    with connect(path) as connection:
        stays = connection.sql("FROM stays").pl()
        [(events,)] = connection.sql("SELECT count(*) FROM events").fetchall()
        columns = {name: kind for name, kind, *_ in connection.sql("DESCRIBE events").fetchall()}
        batches = doubtful_rows(connection, schemas.EVENTS)
        problem = check_schemas((schemas.STAYS, [stays]), (schemas.EVENTS, batches))
    summary = {"rows": events, "stays": stays.height, "patients": stays["subject_id"].n_unique()}
    return Built(summary, columns, {"schema": problem})
