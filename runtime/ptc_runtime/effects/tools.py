"""The caller's functions, as programs see them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from time import monotonic
from types import FunctionType
from typing import Any, Final, Literal, NamedTuple

from ptc_runtime.budget.meter import current_meter
from ptc_runtime.effects.foreign import foreign_tool, is_foreign
from ptc_runtime.effects.log import Effect, Setback
from ptc_runtime.errors import Fault, did_you_mean
from ptc_runtime.locks import cached_property
from ptc_runtime.signatures.annotations import type_seen
from ptc_runtime.signatures.binding import binding_for
from ptc_runtime.signatures.compatibility import breaking_changes
from ptc_runtime.signatures.contract import check_is_type
from ptc_runtime.signatures.json_tools import json_signature
from ptc_runtime.signatures.reflection import TAKES_ANYTHING, docstring, reflect, taking_keywords
from ptc_runtime.signatures.signature import Signature
from ptc_runtime.signatures.types import canonical as canonical
from ptc_runtime.values.adopt import adopt

Tools = Mapping[str, Any] | Sequence[Any]
"""By name, or else a list of functions, `Tool`s and pairs of a name and a tool."""

ANY_TOOL: Final = "*"
_MOST_SETS: Final = 256
_LONGEST_REST: Final = 1.0
_NAME_THEM: Final = 'tools must be a mapping, which gives each a name, as in {"get-user": get_user}'


class Tool:
    """A function that programs can call, and what is known about it.

    `signature` and `description` default to what its annotations and its docstring say. With `cache`, calls
    with equal arguments share one result. Only the code of a prelude can call a `private` tool. Where
    nothing is run, a signature can stand in for the function.

    `effect` says whether it only reads. A call for which `approve` is true, or gives true, waits for a
    decision. An `idempotent` write may be called again with the same `current_call().key`. A run has at most
    `max_parallel` of its calls in flight. Above 1, it also lets independent reads overlap by themselves.
    """

    # The defaults are the class's, for the pickles of a release that had none of these.
    effect: Literal["read", "write"] | None = None
    approve: bool | Callable[[dict[str, Any]], Any] = False
    idempotent = False
    max_parallel: int | None = None
    _effect: Effect = "unknown"
    _writes = False
    """Whether it is known to write, itself or through the agent that it is."""
    _waits_in_doubt = False
    """Whether a `_setback` that leaves a write in doubt stops even a run that has no store and no state."""
    _hooks: tuple[Any, ...] = ()
    """Its own, which come after those of the run."""
    _unhooked: Callable[..., Any] | None = None
    """If it has hooks, what the gateway calls. `fn` then passes through them too."""
    _rests: dict[str, float] | None = None
    """For `ToolSet`, if it may overlap. Its copies share this, so it lasts from run to run."""

    _declared: Any = None
    """The signature as it was given. Equal ones share a binding, and may differ in their descriptions."""

    def __init__(
        self,
        fn: Callable[..., Any] | str | Signature | None,
        signature: Any = None,
        description: str | None = None,
        cache: bool = False,
        *,
        private: bool = False,
        expose: Literal["native", "ptc_lisp", "both"] = "native",
        effect: Literal["read", "write"] | None = None,
        approve: bool | Callable[[dict[str, Any]], Any] = False,
        idempotent: bool = False,
        max_parallel: int | None = None,
    ) -> None:
        if isinstance(fn, str) and callable(signature) and not isinstance(signature, type):
            raise TypeError("Tool takes the function first: a tool's name is its key in `tools`")
        if type(fn) is not FunctionType and (foreign := foreign_tool(fn)) is not None:
            fn, approve = foreign.call, approve or foreign.needs_approval
            signature = json_signature(foreign.parameters, None) if signature is None else signature
            description = foreign.description if description is None else description
        if signature is None and isinstance(fn, str | Signature):
            fn, signature = None, fn
        if not (callable(fn) or (fn is None and signature is not None)):
            raise TypeError(f"a tool must be a function or a signature, not {type(fn).__name__}")
        if description is not None and not isinstance(description, str):
            raise TypeError(f"description must be a string, not {type(description).__name__}")
        if expose not in ("native", "ptc_lisp", "both"):
            raise ValueError(f'expose must be "native", "ptc_lisp" or "both", not {expose!r}')
        self._declare(effect, approve, idempotent, max_parallel)
        function = TAKES_ANYTHING if fn is None else reflect(fn)
        self._binding = binding_for(function, None if signature is None else _as_signature(signature))
        self._function, self._description, self._declared = fn, description, signature
        self._typed = signature is not None or function.annotated
        self._name: str | None = None
        self.fn = None if fn is None else taking_keywords(fn, function)
        """Takes keyword arguments. None if a signature stands in for it."""
        self.cache = cache
        self.private = private
        self.expose = expose
        """Who may call it in an agent that has both native tool calls and programs."""

    def _declare(self, effect: Any, approve: Any = False, idempotent: Any = False, most: Any = None) -> None:
        if effect not in ("read", "write", None):
            raise ValueError(f'effect must be "read" or "write", not {effect!r}')
        if not (isinstance(approve, bool) or callable(approve)):
            raise TypeError(f"approve must be True, False or a function of the arguments, not {approve!r}")
        if not isinstance(idempotent, bool):
            raise TypeError(f"idempotent must be True or False, not {idempotent!r}")
        if most is not None and (type(most) is not int or most < 1):
            raise ValueError(f"max_parallel must be an integer above zero, not {most!r}")
        self.effect = effect or ("write" if approve or idempotent else None)
        self.approve, self.idempotent, self.max_parallel = approve, idempotent, most
        self._writes = self.effect == "write"
        self._effect = "idempotent" if self._writes and idempotent else self.effect or "unknown"
        if self.effect == "read" and approve is False and (most or 1) > 1:
            self._rests = {}

    @property
    def _overlaps(self) -> bool:
        """Whether it may be called ahead of the program. A hook of its own may ask a person."""
        return self._rests is not None and self._effect == "read" and not self._hooks

    def _target(self, arguments: dict[str, Any]) -> "Tool":
        """The tool that a call with these arguments reaches."""
        return self

    def _shown(self, arguments: dict[str, Any], keywords: dict[str, Any]) -> dict[str, Any]:
        whole = self._binding.whole
        shown = keywords if whole is None else adopt(next(iter(keywords.values())))
        return shown if type(shown) is dict else arguments

    def _identity(self, keywords: dict[str, Any]) -> str | None:
        """Equal for calls that do the same thing, if they can differ in name and arguments."""
        return None

    def _setback(self, result: Any) -> tuple[Setback | None, str]:
        """How and why a write went wrong, if its result says that it did."""
        return None, ""

    def _defaults(self) -> dict[str, Any]:
        """What the function takes for the arguments that a call leaves out."""
        from inspect import signature

        try:
            parameters = signature(self._function or dict).parameters.values()
        except ValueError:  # it is built in
            return {}
        return {each.name: each.default for each in parameters if each.default is not each.empty}

    @property
    def signature(self) -> Signature | None:
        """None if nothing is known about its parameters or its result."""
        return self._binding.signature

    @property
    def description(self) -> str | None:
        if self._description is None and self._function is not None:
            return docstring(self._function)
        return self._description

    def _received(self, arguments: dict[Any, Any]) -> dict[Any, Any]:
        """Arguments from `export_exact`, with a float for each decimal that this tool does not declare."""
        return self._binding.received(arguments) if current_meter().awaits_receiver else arguments

    def _documentation(self) -> str:
        from ptc_runtime.effects.documentation import documentation

        return documentation(self)

    def keywords(self, arguments: dict[Any, Any]) -> dict[str, Any]:
        """What to call `fn` with, given the program's exported arguments. It never changes them."""
        return self._binding.keywords(arguments, self._name)

    def __repr__(self) -> str:
        return f"<ptcc.Tool {self._binding.text or ':any'}>"


def _as_signature(given: Any) -> Signature:
    if isinstance(given, str | Signature):
        return Signature.parse(given) if isinstance(given, str) else given
    check_is_type(given)
    return Signature((), type_seen(given), open=True)


def _named(name: str, given: Any) -> Tool:
    """A Tool of its own, since the caller's may be in use under other names."""
    if isinstance(given, Tool):
        tool = object.__new__(type(given))
        tool.__dict__.update(given.__dict__)
    elif callable(given) or isinstance(given, str | Signature) or is_foreign(given):
        tool = Tool(given)
    else:
        kind = type(given).__name__
        hint = ": pass its `as_tool()`" if hasattr(given, "as_tool") else ""
        raise TypeError(f"the tool `{name}` must be a function, a ptcc.Tool or a signature, not {kind}{hint}")
    tool._name = name
    return tool


class ToolMismatch(ValueError):
    """A tool that does not have the types that a program expects of it."""

    def __init__(self, name: str, cause: str, expected: str = "the source declares it") -> None:
        super().__init__(name, cause, expected)
        self.name, self.cause, self.expected = name, cause, expected

    def __str__(self) -> str:
        return f"the tool `{self.name}` is not as {self.expected}: {self.cause}"


def _own_name(given: Any) -> str:
    if is_foreign(given):
        return str(given.name)
    function = given._function if isinstance(given, Tool) else given
    while isinstance(function, partial) and not hasattr(function, "__name__"):
        function = function.func
    if not (isinstance(name := getattr(function, "__name__", None), str) and name.isidentifier()):
        raise TypeError(f"{given!r:.80} has no name of its own, so {_NAME_THEM}")
    return name


def by_name(tools: Any) -> Mapping[Any, Any]:
    if isinstance(tools, Mapping):
        return tools
    if isinstance(tools, list | tuple):
        named: dict[Any, Any] = {}
        for item in tools:
            if isinstance(item, list | tuple) and len(item) == 2:
                named[item[0]] = item[1]
            elif named.setdefault(name := _own_name(item), item) is not item:
                raise ValueError(f"two tools are named `{name}`: {_NAME_THEM}")
        return named
    kind = type(tools).__name__
    raise TypeError(f"tools must be a mapping from names to functions, or a list of functions, not {kind}")


class ToolSet(NamedTuple):
    """The tools that some code may call."""

    names: str
    only_read: bool
    all_overlap: bool
    width: int
    """How many calls of those that overlap may be in flight."""
    rests: dict[str, float]
    """By `names`, when to try again to overlap such code, which has been too quick to gain by it."""

    def rests_until(self) -> float:
        """0 if it does not rest."""
        until = self.rests.get(self.names, 0)  # a pickle may bring another machine's time
        return until if 0 < until - monotonic() <= _LONGEST_REST else 0

    def rest(self, seconds: float) -> None:
        if len(self.rests) > _MOST_SETS:
            self.rests.clear()
        self.rests[self.names] = monotonic() + min(seconds, _LONGEST_REST)


class Toolbox:
    """A set of tools, found by either spelling of their names."""

    has_effects = False
    """Whether any is known to write or may need approval, so that a run must keep its log as it goes."""
    overlaps = False
    """Whether any may be called ahead of the program."""

    def __init__(self, tools: Tools) -> None:
        self.tools: dict[str, Tool] = {}
        self._found: dict[str, tuple[str, Tool]] = {}
        for name, given in by_name(tools).items():
            if not isinstance(name, str):
                raise TypeError(f"a tool's name must be a string, not {type(name).__name__}")
            if not name:
                raise ValueError("a tool's name cannot be empty")
            if (clash := self._found.get(plain := canonical(name))) is not None:
                raise ValueError(
                    f"the tools `{clash[0]}` and `{name}` differ only in hyphens and underscores"
                )
            tool = self.tools[name] = _named(name, given)
            self.has_effects |= tool._writes or tool.approve is not False
            if tool._rests is not None and tool._overlaps:
                self.overlaps = True
            self._found[plain] = self._found[name.replace("_", "-")] = (name, tool)
        self.interface = tuple(
            sorted([(name, tool._binding.text, tool.private) for name, tool in self.tools.items()])
        )
        """All about these tools that compiling depends on, in a form that hashes."""

    @classmethod
    def of(cls, tools: "Tools | Toolbox | None") -> "Toolbox":
        return NO_TOOLS if tools is None else tools if isinstance(tools, Toolbox) else cls(tools)

    @property
    def public(self) -> dict[str, Tool]:
        """The tools that a program can call, and so all that it or a model is told of."""
        return {name: tool for name, tool in self.tools.items() if not tool.private}

    def find(self, name: str) -> tuple[str, Tool]:
        """The tool, and its name as the caller spelt it."""
        if (found := self._found.get(name) or self._found.get(canonical(name))) is None:
            raise Fault(
                "unknown_tool",
                f"there is no tool `{name}`",
                hint=did_you_mean(name, self.public),
                blame=False,
            )
        return found

    @cached_property
    def _selected(self) -> dict[str, ToolSet]:
        return {}

    def select(self, names: str) -> ToolSet:
        """`names` has spaces between them. A tool that is not there cannot be called, so it is left out."""
        if (selected := self._selected.get(names)) is None:
            wanted = set(map(canonical, names.split()))
            tools = [
                tool
                for name, tool in self.tools.items()
                if not wanted.isdisjoint((ANY_TOOL, canonical(name)))
            ]
            overlapping = [tool for tool in tools if tool._overlaps]
            if len(self._selected) > _MOST_SETS:
                self._selected.clear()
            selected = self._selected[names] = ToolSet(
                names,
                only_read=all(tool._effect == "read" for tool in tools),
                all_overlap=len(overlapping) == len(tools),
                width=sum(tool.max_parallel or 0 for tool in overlapping),
                rests=next((tool._rests for tool in overlapping if tool._rests is not None), {}),
            )
        return selected

    def typed_by(self, declared: Mapping[str, Signature]) -> "Toolbox":
        """These tools, where each that has no annotations and no signature takes the one declared for it."""
        typed = {}
        for spelt, signature in declared.items():
            name, tool = self._found.get(canonical(spelt), (spelt, None))
            if tool is not None and tool._function is not None and not tool._typed:
                typed[name] = retyped = _named(name, tool)
                try:
                    retyped._binding = binding_for(reflect(tool._function), signature)
                except ValueError as error:
                    raise ToolMismatch(spelt, str(error)) from None
        return Toolbox(self.tools | typed) if typed else self

    def changes_from(self, earlier: "Toolbox") -> Iterator[tuple[str, str]]:
        """Each tool that can no longer stand for the earlier one of its name, and why."""
        for name, was in earlier.tools.items():
            _, now = self._found.get(canonical(name), (name, was))
            if now._binding.text != was._binding.text and (
                why := breaking_changes(was._binding, now._binding)
            ):
                yield name, why


NO_TOOLS = Toolbox({})
