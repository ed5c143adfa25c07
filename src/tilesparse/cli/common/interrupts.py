"""Ctrl-C and `kill` stop a command, wherever they land."""

import _thread
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_RETRY_SECONDS = 0.05


@contextmanager
def interruptible() -> Iterator[None]:
    """Either signal raises `KeyboardInterrupt`, so that a half-written output is removed.

    Python drops an exception in a finaliser or in a callback from LLVM. An interrupt that lands there is sent again.
    """
    retries: list[threading.Timer] = []

    def send_again(dropped: Any) -> None:
        if dropped.exc_type is KeyboardInterrupt:
            retries.append(threading.Timer(_RETRY_SECONDS, _thread.interrupt_main, [signal.SIGTERM]))
            retries[-1].start()
        else:
            hook(dropped)

    hook, sys.unraisablehook = sys.unraisablehook, send_again
    handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    except Exception as error:
        if retries:  # The callback's work was left undone, and this came of it.
            raise KeyboardInterrupt from error
        raise
    finally:
        for retry in retries:
            retry.cancel()
        sys.unraisablehook = hook
        signal.signal(signal.SIGTERM, handler)
