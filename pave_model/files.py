"""Versioned JSON documents, and publishing by rename."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from safetensors import SafetensorError

from pave_model.errors import ModelError

FORMAT = 1


@contextmanager
def published(path: Path) -> Iterator[Path]:
    """Yields a path to write a file or a folder at, which takes the name `path` on success."""
    partial = path.with_name(f".{path.name}.partial")
    path.parent.mkdir(parents=True, exist_ok=True)
    remove(partial)
    try:
        yield partial
        partial.replace(path)
    finally:
        remove(partial)


def remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def write_document(path: Path, document: dict[str, Any]) -> None:
    text = json.dumps({"format": FORMAT, **document}, indent=1, allow_nan=False)
    with published(path) as partial:
        partial.write_text(text + "\n", encoding="utf-8")


def read_document(path: Path) -> dict[str, Any]:
    try:
        document = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise ModelError(f"Cannot read {path}: {error}.") from error
    if not isinstance(document, dict) or not isinstance(document.get("format"), int):
        raise ModelError(f"Cannot read {path}: it has no format version.")
    if document["format"] > FORMAT:
        raise ModelError(f"{path} has format {document['format']}, which needs a newer release.")
    return document


@contextmanager
def saved_model(folder: Path) -> Iterator[dict[str, Any]]:
    """Yields a model's document, and reports a failure to rebuild the model as damage."""
    document = read_document(folder / "model.json")
    try:
        yield document
    except (OSError, KeyError, TypeError, ValueError, RuntimeError, SafetensorError) as error:
        raise ModelError(f"The model in {folder} is damaged; delete it and retrain.") from error


def write_table(path: Path, table: pa.Table) -> None:
    with published(path) as partial:
        pq.write_table(table, partial)


def read_table(path: Path, text_columns: tuple[str, ...] = ()) -> pa.Table:
    """Reads a Parquet file, keeping the repetitive `text_columns` dictionary-encoded."""
    try:
        with pq.ParquetFile(path, read_dictionary=list(text_columns)) as file:
            return file.read()
    except (OSError, KeyError, pa.ArrowException) as error:
        raise ModelError(f"Cannot read {path}: {error}.") from error
