"""The Dagster instance that lives in a study."""

import glob
import shutil
from importlib.util import find_spec
from typing import Any

import dagster as dg
import sqlalchemy
from dagster._core.instance import InstanceRef

from pipelines.errors import PaveError
from pipelines.orchestration.settings import Workers
from pipelines.planning.locks import exclusively
from pipelines.resources import DAGSTER_YAML
from pipelines.study import Study, protect


def open_instance(study: Study) -> dg.DagsterInstance:
    """Other processes must be handed its `get_ref()`: from DAGSTER_HOME, they would miss what is done here."""
    protect(study.folder)
    home = study.dagster_home
    if "?" in str(home):
        raise PaveError(f"Dagster cannot keep its history in {study.folder}. Take the ? out of the path.")
    home.mkdir(exist_ok=True)
    config = home / "dagster.yaml"
    overrides: dict[str, Any] = {"telemetry": {"enabled": False}}
    if workers := study.settings.workers:
        overrides["storage"] = {"postgres": {"postgres_url": _postgres_url(workers)}}
    with exclusively(study.bookkeeping / "history.lock", "Dagster's history"):
        if not config.exists() or not config.stat().st_size:
            shutil.copyfile(DAGSTER_YAML, config)
        # Dagster takes the path for a pattern: with a bracket in it, it would read no settings at all.
        reference = InstanceRef.from_dir(
            str(home), config_filename=glob.escape(str(config)), overrides=overrides
        )
        return dg.DagsterInstance.from_ref(reference)


def require_workers_extra() -> None:
    if not all(map(find_spec, ("dagster_celery", "dagster_postgres", "redis"))):
        raise PaveError(
            "[workers] in pave.toml needs the workers extra: pip install 'pave-pipeline[workers]'"
        )


def _postgres_url(workers: Workers) -> str:
    """Tried once here, since Dagster would retry for a minute and then hide the cause."""
    require_workers_extra()
    url = workers.postgres.replace("postgresql:", "postgresql+psycopg2:", 1)
    engine = sqlalchemy.create_engine(
        url, poolclass=sqlalchemy.NullPool, connect_args={"connect_timeout": 10}
    )
    try:
        engine.connect().close()
    except sqlalchemy.exc.OperationalError as error:
        cause = str(error.orig).strip().splitlines()[0]
        raise PaveError(f"Cannot use Postgres at {workers.postgres}: {cause}") from error
    return url
