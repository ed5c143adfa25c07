"""The one place where a command's failure becomes a message and an exit status."""

import atexit
import io
import os
import sys
import warnings
from collections.abc import Sequence
from typing import Any, NoReturn

import typer

from tilesparse.cli.common.display import printable
from tilesparse.cli.common.interrupts import interruptible
from tilesparse.cli.common.reading import in_flags

_INTERRUPTED = 130


def run_and_exit(app: typer.Typer, name: str, arguments: Sequence[str] | None) -> None:
    """Run one of `app`'s commands. `TILESPARSE_TRACEBACK=1` lets a failure through with its traceback."""
    try:
        with interruptible(), warnings.catch_warnings():
            warnings.showwarning = _show_warning
            sys.exit(typer.main.get_command(app).main(arguments, prog_name=name, standalone_mode=False) or 0)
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
