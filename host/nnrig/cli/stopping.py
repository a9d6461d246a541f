"""Makes SIGTERM unwind a command as Ctrl-C does, so that simulators are stopped and ports are unlocked."""

import signal
import sys


def unwind_on_signals() -> None:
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
