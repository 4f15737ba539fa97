"""The `ptcc` command. Each subcommand is a module, imported only when it is asked for."""

import io
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from typing import Final, TextIO

from ptc_runtime.run.report import failure
from ptcc import startup
from ptcc.cli.console import FAILED, MISUSED, OK, UsageError, complain, report_failure

_COMMANDS: Final = ("run", "build", "check", "repl", "explain", "mcp", "ask", "plan", "runs", "trace")
_PIPE_CLOSED: Final = 141  # as a shell reports SIGPIPE


def main(arguments: Sequence[str] | None = None) -> int:
    """Returns the exit status."""
    sys.stdout, sys.stderr = _as_utf8(sys.stdout), _as_utf8(sys.stderr)
    try:
        status = _dispatch(sys.argv[1:] if arguments is None else arguments)
        print(end="", flush=True)
    except UsageError as misuse:
        complain(str(misuse))
        return MISUSED
    except KeyboardInterrupt:
        return startup.INTERRUPTED
    except BrokenPipeError:
        _discard_output()
        return _PIPE_CLOSED
    except OSError as error:
        complain(f"cannot write the output: {error.strerror}")
        _discard_output()
        return MISUSED
    except Exception as bug:
        if sys.flags.dev_mode:
            raise
        report_failure(failure(bug))
        return FAILED
    return status


def _as_utf8(stream: TextIO | None) -> TextIO:
    if isinstance(stream, io.TextIOWrapper):
        # For a lone surrogate this writes `\ud800`, which is also JSON's escape.
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    return stream or io.StringIO()  # a stream that the shell closed is None


def _dispatch(arguments: Sequence[str]) -> int:
    from cyclopts import App, Parameter

    from ptcc.cli.usage import parse

    app = App(
        name="ptcc",
        help="Compile PTC-Lisp to guarded Python bytecode, and run it.",
        version=_version,
        default_parameter=Parameter(negative=(), json_dict=False, json_list=False),
    )
    for name in [name for name in _COMMANDS if name in arguments[:1]] or _COMMANDS:
        app.command(getattr(import_module(f"ptcc.cli.{name}"), name))
    command = parse(app, arguments)
    startup.finish()
    return command() or OK


def _version() -> str:
    from importlib.metadata import version

    return f"ptcc {version('ptcc')}"


def _discard_output() -> None:
    """Or Python would try again to flush it on the way out, and say so."""
    with suppress(OSError), open(os.devnull, "wb") as nowhere:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(nowhere.fileno(), stream.fileno())
