"""Progress bars on standard error, when that is a terminal."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from tilesparse.cli.common.display import printable
from tilesparse.runtime.progress import Advance, listening

_REDRAWS_PER_SECOND = 5


@contextmanager
def progress_bars(*, animated: bool = True) -> Iterator[None]:
    """Show a bar for each step that is open inside the block, and leave none behind.

    Unless `animated`, bars are redrawn only as steps advance, so no thread runs beside timed code.
    """
    if not sys.stderr.isatty():
        yield
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    progress = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
        console=Console(stderr=True),
        auto_refresh=animated,
        refresh_per_second=_REDRAWS_PER_SECOND,
        transient=True,
        redirect_stdout=False,
    )

    @contextmanager
    def bar(label: str, total: float | None) -> Iterator[Advance]:
        task = progress.add_task(printable(label), total=total)
        drawn = time.monotonic()

        def advance(amount: float) -> None:
            nonlocal drawn
            progress.advance(task, amount)
            if not animated and time.monotonic() - drawn > 1 / _REDRAWS_PER_SECOND:
                progress.refresh()
                drawn = time.monotonic()

        try:
            yield advance
        finally:
            progress.remove_task(task)

    with progress, listening(bar):
        yield
