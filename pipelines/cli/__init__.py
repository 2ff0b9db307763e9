"""The `pave` command. Each subcommand imports what it needs, so that --help is instant."""

import os
import sys

import typer

from pave_model.errors import ModelError
from pipelines.cli import building, explaining, exporting, operating, scoring
from pipelines.cli.start_up import shorten_start_up
from pipelines.errors import PaveError
from pipelines.signals import ending_tidily

app = typer.Typer(
    help="From ICU files to matched cohorts, risk models and explanations. Research software, not a medical device.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

for command in (
    *building.COMMANDS,
    *operating.COMMANDS,
    *scoring.COMMANDS,
    *explaining.COMMANDS,
    *exporting.COMMANDS,
):
    app.command()(command)


def main() -> None:
    os.umask(0o077)
    shorten_start_up()
    try:
        with ending_tidily():
            app()
    except (PaveError, ModelError, OSError) as error:
        sys.exit(f"Error: {error}")
