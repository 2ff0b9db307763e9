"""The warehouse to labels/TASK.parquet."""

from pipelines import schemas
from pipelines.checks import check_schemas, columns_of
from pipelines.labels.build import build_labels
from pipelines.planning.step import Built, Work


def build(work: Work, task: str) -> Built:
    study = work.study
    labels = build_labels(study.warehouse, task, study.task(task).rule, study.settings.labels)
    path = work.out / f"{task}.parquet"
    labels.table.write_parquet(path)
    labels.never_controls.write_parquet(work.out / f"{task}.never_controls.parquet")
    labels.attrition.table.write_csv(work.out / f"{task}.attrition.csv")
    return Built(
        {"rows": labels.table.height, "cases": int(labels.table["outcome"].sum())},
        columns_of(path),
        {"schema": check_schemas((schemas.LABELS, [labels.table]))},
    )
