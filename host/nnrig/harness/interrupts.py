"""Keeps Ctrl-C, which reaches a command's workers too, from the moments at which it would end in a traceback."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def signals_held() -> Iterator[None]:
    """Ctrl-C and SIGTERM wait until the end. In a process started meanwhile, Ctrl-C waits for `ctrl_c_let_through`."""
    held: list[int] = []
    # The mask alone would leave the signal to another thread, such as one of numpy's.
    handled = [number for number in (signal.SIGINT, signal.SIGTERM) if callable(signal.getsignal(number))]
    usual = {number: signal.signal(number, lambda number, frame: held.append(number)) for number in handled}
    try:
        with _ctrl_c_masked(True):
            yield
    finally:
        for number, handler in usual.items():
            signal.signal(number, handler)
        if held:
            signal.raise_signal(held[0])


@contextmanager
def ctrl_c_let_through() -> Iterator[None]:
    with _ctrl_c_masked(False):
        yield


@contextmanager
def _ctrl_c_masked(masked: bool) -> Iterator[None]:
    if not hasattr(signal, "pthread_sigmask"):  # Windows
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, ())
    try:
        signal.pthread_sigmask(signal.SIG_BLOCK if masked else signal.SIG_UNBLOCK, [signal.SIGINT])
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
