"""The options that several commands share, and what they stand for."""

import os
import sys
from collections.abc import Mapping, Sequence
from contextlib import redirect_stdout
from dataclasses import asdict, dataclass, field
from functools import reduce
from importlib import import_module
from typing import TYPE_CHECKING, Annotated, Any, Final, Literal

from cyclopts import Group, Parameter

from ptc_runtime import Limits, Signature
from ptc_runtime.budget.limits import DEFAULT_LIMITS
from ptc_runtime.effects.tools import Toolbox, canonical
from ptc_runtime.errors import did_you_mean
from ptcc.cli.console import UsageError, as_usage_error, flag_for
from ptcc.cli.files import STDIN
from ptcc.cli.usage import StrayOption

if TYPE_CHECKING:
    from ptcc.workspace import Workspace


def _refuse_options(_: Any, given: str | list[str] | None) -> None:
    for path in [given] if isinstance(given, str) else given or ():
        if path.startswith("-") and path != STDIN:
            raise StrayOption(path)


PATH: Final = Parameter(allow_leading_hyphen=True, validator=_refuse_options)
"""Lets `-` through, which would otherwise be taken for an option."""

File = Annotated[str | None, PATH, Parameter(help="A PTC-Lisp file, or `-` for standard input.")]
Files = Annotated[list[str], PATH, Parameter(name="FILE...", help="PTC-Lisp files.")]
Expression = Annotated[
    str | None, Parameter(alias="-e", allow_leading_hyphen=True, help="The program itself, in place of FILE.")
]
Tools = Annotated[
    str | None, Parameter(help="`module:attribute` of a mapping from tool names to Python functions.")
]
Optimize = Annotated[
    bool, Parameter(negative="--no-optimize", show_default=False, help="Whether to run the optimiser.")
]
MODEL: Final = Parameter(env_var="PTCC_LLM", help="An alias such as `haiku`, or `provider:model`.")
Strict = Annotated[bool, Parameter(show_default=False, help="Fail on warnings too.")]


_Setting = Annotated[Sequence[str], Parameter(show_default=False, allow_leading_hyphen=True)]


@Parameter(
    name="*",
    group=Group("Reading --data", sort_key=1, help="Each holds for every file or, as NAME=VALUE, for one."),
)
@dataclass(frozen=True, kw_only=True)
class DataOptions:
    data_format: _Setting = ()
    """`json`, `jsonl`, `csv`, `tsv`, `text` or `lines`, where the suffix does not say."""
    encoding: _Setting = ()
    """Such as `cp1252` or `shift-jis`, for a file that is not Unicode."""
    delimiter: _Setting = ()
    """The character between cells, or `tab`."""
    decimal: _Setting = ()
    """The decimal mark: `point` or `comma`."""
    header_row: _Setting = ()
    """The line that names the columns. With 0 there is none, and rows are vectors."""
    footer_rows: _Setting = ()
    """How many rows to leave out at the end."""
    short_rows: _Setting = ()
    """`pad` ends a short row with nils. By default, `refuse`."""
    skip_line: _Setting = ()
    """The number of a line to leave out. Can be repeated."""
    nil: _Setting = ()
    """A cell that stands for nil, such as `n/a`. Can be repeated."""
    text_column: _Setting = ()
    """A column that stays text. Can be repeated."""


@Parameter(name="*", group=Group("Inputs", sort_key=1))
@dataclass(frozen=True, kw_only=True)
class InputOptions:
    context: Annotated[str | None, PATH] = None
    """A JSON file that holds an object, each key of which is an input."""
    data: Annotated[list[str], Parameter(show_default=False)] = field(default_factory=list)
    """`NAME=FILE` makes a JSON, JSON Lines, CSV, TSV or text file the input `data/NAME`. Can be repeated."""
    reading: DataOptions = DataOptions()

    @property
    def paths(self) -> list[str | None]:
        return [self.context, *self._files().values()]

    def read(self, signature: Signature | None = None) -> dict[str, Any]:
        """`signature` is the program's, whose parameters decide the types of columns."""
        files, given = self._files(), asdict(self.reading)
        if self.context is None and not files and not any(given.values()):
            return {}
        from ptcc.cli.data import read_context, read_data
        from ptcc.cli.data.settings import settings_by_input

        settings = settings_by_input(given, list(files))
        types = {canonical(name): declared for name, declared in signature.params} if signature else {}
        context = {} if self.context is None else read_context(self.context)
        replaced = set(map(canonical, files))
        kept = {name: value for name, value in context.items() if canonical(name) not in replaced}
        return kept | {
            name: read_data(path, settings[name], types.get(canonical(name))) for name, path in files.items()
        }

    def _files(self) -> dict[str, str]:
        files: dict[str, str] = {}
        for pair in self.data:
            name, _, path = pair.partition("=")
            if not name or not path:
                raise UsageError(f"--data takes NAME=FILE, as in orders=orders.json, not `{pair}`")
            if canonical(name) in map(canonical, files):
                raise UsageError(f"--data gives the input `{name}` twice")
            files[name] = os.path.expanduser(path)  # not every shell expands `~` after `=`
        return files


@Parameter(name="*", group=Group("Limits", sort_key=2))
@dataclass(frozen=True, kw_only=True)
class LimitOptions:
    timeout: float = DEFAULT_LIMITS.timeout
    """Seconds of the program's own time. Waits for tools do not count."""
    wall_timeout: float | None = DEFAULT_LIMITS.wall_timeout
    """Seconds for the whole run, tools included."""
    max_memory: int = DEFAULT_LIMITS.max_memory
    """Bytes that the program holds at once, apart from its inputs."""
    max_tool_calls: int | None = DEFAULT_LIMITS.max_tool_calls
    """Calls of tools."""
    max_output: int = DEFAULT_LIMITS.max_output
    """Bytes that the program prints."""
    max_source: int = DEFAULT_LIMITS.max_source
    """Bytes of source."""
    max_parallel: int = DEFAULT_LIMITS.max_parallel
    """Branches of `pmap` and `pcalls` in flight at once."""
    isolation: Literal["inline", "process", "confined"] = DEFAULT_LIMITS.isolation
    """Whether the program runs in this process or in a worker. `confined` refuses a worker with rights."""

    def limits(self) -> Limits:
        try:
            return Limits(**asdict(self))
        except ValueError as error:
            option, _, complaint = str(error).partition(" ")
            raise UsageError(f"{flag_for(option)} {complaint}") from None


@Parameter(name="*", group=Group("Workspace", sort_key=1))
@dataclass(frozen=True, kw_only=True)
class WorkspaceOptions:
    workspace: str | None = None
    """Adds the tools `read`, `glob`, `grep` and `ls`, confined to this folder."""
    allow: Annotated[list[str], Parameter(show_default=False)] = field(default_factory=list)
    """A rule that grants more, such as `git` or `bash(npm test:*)`. Can be repeated."""
    deny: Annotated[list[str], Parameter(show_default=False)] = field(default_factory=list)
    """A rule that forbids, such as `read(.env)`. Can be repeated."""

    def open(self, tools: Mapping[str, Any] | None) -> "Workspace | None":
        if self.workspace is None:
            if self.allow or self.deny:
                raise UsageError("--allow and --deny need --workspace")
            return None
        from ptcc.workspace import Workspace

        with as_usage_error(ValueError):
            return Workspace(self.workspace, {"allow": self.allow, "deny": self.deny}, tools=tools)

    def added_to(self, tools: Mapping[str, Any] | None) -> Mapping[str, Any] | None:
        return tools if (workspace := self.open(tools)) is None else workspace.tools


def load_tools(reference: str | None) -> Mapping[str, Any] | None:
    if reference is None:
        return None
    name, _, attribute = reference.partition(":")
    is_file = name.endswith(".py") and os.path.isfile(name)
    if is_file or not all(part.isidentifier() for part in [*name.split("."), *attribute.split(".")]):
        raise UsageError(f"--tools takes module:attribute, as in shop:TOOLS for ./shop.py, not `{reference}`")
    module = _import(name)
    try:
        tools = reduce(getattr, attribute.split("."), module)
    except AttributeError:
        hint = did_you_mean(attribute, vars(module))
        raise UsageError(
            f"--tools: the module `{name}` has no `{attribute}`" + (f": {hint}" if hint else "")
        ) from None
    if not isinstance(tools, Mapping):
        raise UsageError(
            f'--tools: `{reference}` must map names to functions, as in {{"get-user": get_user}}'
        )
    with as_usage_error(TypeError, ValueError, option="--tools"):
        Toolbox.of(tools)
    return tools


def _import(name: str) -> Any:
    if (here := os.getcwd()) not in sys.path:
        sys.path.insert(0, here)
    try:
        with redirect_stdout(sys.stderr):
            return import_module(name)
    except (Exception, SystemExit) as error:
        if isinstance(error, ModuleNotFoundError) and f"{name}.".startswith(f"{error.name}."):
            raise UsageError(f"--tools: there is no module `{name}` in this directory or installed") from None
        raise UsageError(f"--tools: importing `{name}` raised {type(error).__name__}: {error}") from None
