"""Lets Ctrl-C and SIGTERM end a process in good order, at whatever moment they come."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager


def unwind_on_signals() -> None:
    """SIGTERM unwinds as Ctrl-C does, so that simulators are stopped and ports are unlocked."""
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    sys.unraisablehook = _keep_stopping


def _keep_stopping(dropped: "sys.UnraisableHookArgs") -> None:
    """Python drops an exception that strikes in a finaliser, such as the one after each import, and goes on."""
    stop = dropped.exc_value
    if not isinstance(stop, KeyboardInterrupt | SystemExit):
        sys.__unraisablehook__(dropped)
        return

    def raise_at_next_call(frame: object, event: str, argument: object) -> None:
        if event in ("call", "c_call"):
            raise stop

    sys.setprofile(raise_at_next_call)  # Python removes a profiler that raises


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
