"""Keeps Ctrl-C quiet while the `ptcc` command starts.

Python imports the package before the command's first line runs, so the package imports this first. In any
other process it does nothing.
"""

import os
import signal
import sys

INTERRUPTED = 130  # as a shell reports SIGINT


def finish() -> None:
    """From here on there can be something to clean up, so Ctrl-C raises `KeyboardInterrupt` again."""
    if signal.getsignal(signal.SIGINT) is _leave:
        signal.signal(signal.SIGINT, signal.default_int_handler)


def _leave(*_: object) -> None:
    os._exit(INTERRUPTED)


def _is_the_command() -> bool:
    started = sys.argv[0] if sys.argv else ""
    if started == "-m":  # until Python has found the module, whose name comes just before its arguments
        return sys.orig_argv[-len(sys.argv) :][:1] in (["ptcc"], ["-mptcc"])
    return os.path.basename(started) in ("ptcc", "ptcc.exe")


if _is_the_command() and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
    signal.signal(signal.SIGINT, _leave)
