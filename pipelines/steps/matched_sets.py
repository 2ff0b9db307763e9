"""Labels to sets/TASK.parquet."""

from pipelines import schemas
from pipelines.checks import check_matched, check_one_fold, check_schemas, columns_of
from pipelines.cohorts.attrition import Attrition
from pipelines.cohorts.matching import match
from pipelines.database import connect
from pipelines.files import read_table
from pipelines.planning.step import Built, Work


def build(work: Work, task: str) -> Built:
    study, settings = work.study, work.study.settings
    with connect(study.warehouse) as connection:
        stays = connection.sql("FROM stays").pl()
    folder = study.folder / "labels"
    labels = read_table(folder / f"{task}.parquet")
    never_controls = read_table(folder / f"{task}.never_controls.parquet")
    attrition = Attrition.read(folder / f"{task}.attrition.csv")
    sets = match(
        stays, labels, never_controls, settings.matching, settings.training.folds, settings.seed, attrition
    )
    path = work.out / f"{task}.parquet"
    sets.write_parquet(path)
    attrition.table.write_csv(work.out / f"{task}.attrition.csv")
    checks = {
        "schema": check_schemas((schemas.SETS, [sets])),
        "one_fold": check_one_fold(sets),
        "sampled_as_promised": check_matched(sets, stays, labels, settings.matching),
    }
    return Built({"rows": sets.height, "sets": sets["set_id"].n_unique()}, columns_of(path), checks)
