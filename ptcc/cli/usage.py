"""Reading the command line, and saying what is wrong with one."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Final, Literal, get_args, get_origin

from cyclopts import App, exceptions

from ptc_runtime.errors import did_you_mean
from ptcc.cli.console import UsageError

_TYPES: Final[dict[Any, str]] = {int: "a whole number", float: "a number", bool: "no value"}


class StrayOption(Exception):
    """An unknown option that stands where a file could."""


def parse(app: App, arguments: Sequence[str]) -> Callable[[], int | None]:
    """The command, with its arguments. Raises `UsageError`."""
    if arguments and arguments[0] == "help":
        arguments = [*arguments[1:], "--help"]
    try:
        command, bound, _ = app.parse_args(arguments, print_error=False, exit_on_error=False)
    except (exceptions.CycloptsError, StrayOption) as error:
        words, apps, _ = app.parse_commands(arguments)
        raise UsageError(_explained(error, " ".join(["ptcc", *words]), apps[-1])) from None
    return partial(command, *bound.args, **bound.kwargs)


def _explained(error: Exception, command: str, app: App) -> str:
    see_help = f"see `{command} --help`"
    if (option := _unknown_option(error, app)) is not None:
        return f"`{command}` has no option {option}: {did_you_mean(option, _options(app)) or see_help}"
    match error:
        case exceptions.UnknownCommandError(unused_tokens=[word, *_]):
            known = [name for name in app if not name.startswith("-")]
            hint = did_you_mean(word, known) or f"its commands are {', '.join(known)}"
            return f"`{command}` has no command `{word}`: {hint}"
        case exceptions.UnusedCliTokensError(unused_tokens=[word, *_]):
            return f"`{command}` did not expect `{word}`: {see_help}"
        case exceptions.MissingArgumentError(argument=argument) if argument and not argument.required:
            return f"{argument.name} needs a value"
        case exceptions.MissingArgumentError(argument=argument) if argument is not None:
            variables = "".join(f" or ${name}" for name in argument.parameter.env_var or ())
            return f"`{command}` needs {argument.name.rstrip('.')}{variables}: {see_help}"
        case exceptions.RepeatArgumentError(token=token):
            return f"{token.keyword} is given twice"
        case exceptions.CoercionError(token=token, target_type=kind) if token and (wanted := _wanted(kind)):
            return f"{token.keyword} takes {wanted}, not `{token.value}`"
    return str(error)


def _unknown_option(error: Exception, app: App) -> str | None:
    """It explains the rest: with `--model` for `--llm`, a required option is missing too."""
    match error:
        case StrayOption():
            words = [str(error)]
        case exceptions.UnknownOptionError(token=token):
            words = [token.keyword or token.value]
        case exceptions.CycloptsError(unused_tokens=list(unused)):
            words = unused[:1] if isinstance(error, exceptions.UnknownCommandError) else unused
        case _:
            return None
    options = [word.partition("=")[0] for word in words if word.startswith("-") and word.strip("-")]
    return next((option for option in options if option not in _options(app)), None)


def _options(app: App) -> list[str]:
    if app.default_command is None:
        return [name for name in app if name.startswith("-")]
    return [name for each in app.assemble_argument_collection() for name in each.names if name[0] == "-"]


def _wanted(kind: Any) -> str | None:
    if get_origin(kind) is not Literal:
        return _TYPES.get(kind)
    *others, last = get_args(kind)
    return f"{', '.join(others)} or {last}"
