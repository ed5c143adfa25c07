"""The commands by name."""

from collections.abc import Sequence
from typing import Annotated

import typer

from tilesparse import __version__
from tilesparse.cli import convert, doctor, inspect, partition, prepare, run, spgemm, spmv
from tilesparse.cli.bench.command import bench
from tilesparse.cli.common.failures import run_and_exit
from tilesparse.cli.common.reading import with_reading_options

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    run.run,
    prepare.prepare,
    inspect.inspect,
    convert.convert,
    spmv.spmv,
    spgemm.spgemm,
    partition.partition,
    bench,
):
    app.command()(with_reading_options(command))
app.command()(doctor.doctor)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        print(f"tilesparse {__version__}")
        raise typer.Exit


@app.callback()
def _before_any_command(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version and exit.", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    """Planned sparse matrix products on SIMD kernels."""


def main(arguments: Sequence[str] | None = None) -> None:
    """Run one command and exit."""
    run_and_exit(app, "tilesparse", arguments)
