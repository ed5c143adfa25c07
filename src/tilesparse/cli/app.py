"""The commands by name, and the one place where a failure becomes a message."""

import atexit
import io
import os
import sys
import warnings
from collections.abc import Sequence
from typing import Annotated, Any, NoReturn

import typer

from tilesparse import __version__
from tilesparse.cli import bench, convert, doctor, inspect, partition, prepare, run, spgemm, spmv
from tilesparse.cli.display import printable
from tilesparse.cli.interrupts import interruptible
from tilesparse.cli.reading import in_flags

_INTERRUPTED = 130

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for module in (run, prepare, inspect, convert, spmv, spgemm, partition, bench, doctor):
    app.command()(getattr(module, module.__name__.rpartition(".")[2]))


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
    """Run one command and exit. `TILESPARSE_TRACEBACK=1` lets a failure through with its traceback."""
    try:
        with interruptible(), warnings.catch_warnings():
            warnings.showwarning = _show_warning
            sys.exit(typer.main.get_command(app).main(arguments, prog_name="tilesparse", standalone_mode=False) or 0)
    except KeyboardInterrupt:
        _interrupted(arguments)
    except SystemExit as done:
        if done.code != _INTERRUPTED:
            raise
        _interrupted(arguments)
    except Exception as error:
        if hasattr(error, "format_message"):  # A wrong usage. Its class is Click's or Typer's, by their releases.
            _show_usage(error)
        if os.environ.get("TILESPARSE_TRACEBACK") == "1":
            raise
        if _was_interrupt(error):
            _interrupted(arguments)
        _fail(_describe(error), 1)


def _interrupted(arguments: Sequence[str] | None) -> NoReturn:
    """An interrupt can leave LLVM's objects half freed, so a process that is ours ends without freeing them."""
    if arguments is None:
        atexit.register(os._exit, _INTERRUPTED)
    _fail("interrupted", _INTERRUPTED)


def _show_usage(error: Any) -> NoReturn:
    """It may quote an argument, which older releases of Typer would print as it is."""
    error.show(shown := io.StringIO())
    print("\n".join(map(printable, shown.getvalue().split("\n"))), end="", file=sys.stderr)
    sys.exit(error.exit_code)


def _show_warning(message: Warning | str, *where: object, **more: object) -> None:
    print(f"warning: {printable(str(message))}", file=sys.stderr)


def _was_interrupt(error: BaseException | None) -> bool:
    """Ctrl-C inside compiled code surfaces as another error, with the interrupt behind it."""
    return error is not None and (isinstance(error, KeyboardInterrupt) or _was_interrupt(error.__context__))


def _describe(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return f"out of memory: {error}".removesuffix(": ")
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename is not None else error.strerror
    if isinstance(error, ValueError | TypeError | OSError | ArithmeticError | RuntimeError | ImportError):
        return in_flags(str(error))
    return f"unexpected {type(error).__name__}: {error} (set TILESPARSE_TRACEBACK=1 to see where)"


def _fail(message: str, status: int) -> NoReturn:
    print(f"error: {printable(message)}", file=sys.stderr)
    sys.exit(status)
