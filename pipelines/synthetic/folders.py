"""Write synthetic files so that they are always marked, and never replace real ones."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from pipelines.errors import PaveError
from pipelines.sources.base import SYNTHETIC_MARKER


@contextmanager
def synthetic_folder(
    folder: Path, is_data: Callable[[str], object], arguments: Mapping[str, object]
) -> Iterator[Path]:
    """Yield a folder to write in. Its files move to `folder` once all of them are whole."""
    folder.mkdir(parents=True, exist_ok=True)
    if not (folder / SYNTHETIC_MARKER).exists():
        for file in sorted(file for file in folder.rglob("*") if is_data(file.name)):
            raise PaveError(
                f"{file} may be real data, since there is no {SYNTHETIC_MARKER} in {folder}. "
                "Write the synthetic files to another folder."
            )
    with TemporaryDirectory(dir=folder, prefix=".writing-") as staging:
        yield Path(staging)
        # The marker goes first, so that no synthetic file is ever there without it.
        (folder / SYNTHETIC_MARKER).write_text(
            "These files are synthetic: they describe no real patient.\n"
            + "".join(f"{name} = {value}\n" for name, value in arguments.items())
        )
        for file in [file for file in Path(staging).rglob("*") if file.is_file()]:
            target = folder / file.relative_to(staging)
            target.parent.mkdir(exist_ok=True)
            file.replace(target)
