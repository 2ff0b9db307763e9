"""Files that ship with the code: inside the package in a wheel, beside it in a checkout."""

from pathlib import Path

PACKAGE = Path(__file__).parent


def _shipped(name: str) -> Path:
    packaged = PACKAGE / f"_{name}"
    return packaged if packaged.exists() else PACKAGE.parent / name


SQL_FOLDER = _shipped("sql")
DAGSTER_YAML = _shipped("dagster.yaml")


def sql_path(name: str) -> Path:
    return SQL_FOLDER / name


def sql_text(name: str) -> str:
    return sql_path(name).read_text(encoding="utf-8")
