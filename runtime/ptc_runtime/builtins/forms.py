"""What special forms and macros expand to. A program cannot name these."""

from collections.abc import Iterator
from itertools import islice
from typing import Any, NoReturn

from ptc_runtime.budget.meter import ITEM, spend
from ptc_runtime.builtins.collections import hash_map, nth, shape
from ptc_runtime.effects.gateway import call_tool
from ptc_runtime.effects.tasks import run_task
from ptc_runtime.errors import Fault, warn
from ptc_runtime.registry import builtin
from ptc_runtime.run.state import current_run
from ptc_runtime.values import MISSING, PLAIN_SCALARS, Function, Keyword, Set, Stream, access, is_nil
from ptc_runtime.values.adopt import adopt, adopt_if_lossless, as_record
from ptc_runtime.values.cached_streams import cached_stream
from ptc_runtime.values.calling import callee
from ptc_runtime.values.change import is_respelling
from ptc_runtime.values.coerce import as_number, each, items, mismatch
from ptc_runtime.values.decimals import BigDecimal
from ptc_runtime.values.lazy_seqs import Link
from ptc_runtime.values.printing import describe
from ptc_runtime.values.versions import VectorVersion


@builtin("#input", "name:kw -> any", hidden=True, pure=False)
def read_input(name: Keyword) -> Any:
    """`data/name`."""
    inputs = current_run().inputs
    value = inputs[name] if name in inputs else access.get(inputs, name)
    return value if type(value) in PLAIN_SCALARS else adopt_if_lossless(value)


def _declare_validated_input(declared: str, result: str, *types: type) -> None:
    def validated_input(name: Keyword) -> Any:
        # Compiled code drops its guards on this word, so it does not rest on the validator alone.
        if type(value := adopt(read_input(name))) not in types:
            raise Fault("validation_error", f"the input `{name}` is {describe(value)}, not `:{declared}`")
        return as_number(value) if type(value) is BigDecimal else value

    validated_input.__doc__ = f"`data/name`, where the signature says `:{declared}`."
    builtin(f"#input:{declared}", f"name:kw -> {result}", hidden=True, pure=False)(validated_input)


_declare_validated_input("int", "int", int)
_declare_validated_input("float", "num", int, float, BigDecimal)
_declare_validated_input("string", "str", str)
_declare_validated_input("bool", "bool", bool)


@builtin("#history", "turns-ago:int -> any", hidden=True, pure=False)
def history(turns_ago: int) -> Any:
    """`*1`, `*2` and `*3`."""
    results = current_run().history
    return results[turns_ago - 1] if turns_ago <= len(results) else None


@builtin("#tool", "name:str &arguments -> any", hidden=True, pure=False)
def tool(name: str, *arguments: Any) -> Any:
    """`(tool/name)`, `(tool/name {:k v})` and `(tool/name :k v)`."""
    if len(arguments) == 1 and type(arguments[0]) is dict:
        return call_tool(name, arguments[0])
    return call_tool(name, _named(name, arguments))


@builtin("#prelude-tool", "name:str &arguments -> any", hidden=True, pure=False)
def prelude_tool(name: str, *arguments: Any) -> Any:
    """`#tool` in the code of a prelude."""
    return call_tool(name, _named(name, arguments), trusted=current_run().library is not None)


def _named(name: str, arguments: tuple[Any, ...]) -> Any:
    if len(arguments) == 1 and type(named := adopt(as_record(arguments[0]))) is dict:
        return named
    if len(arguments) % 2 or not all(type(key) in (Keyword, str) for key in arguments[::2]):
        message = f"the tool `{name}` takes named arguments, but was given {describe(arguments[0])}"
        raise Fault("invalid_tool_args", message, hint=f"write `(tool/{name} {{:name value}})`", blame=False)
    return hash_map(*arguments)


@builtin("#prelude", "ref:str -> any", hidden=True, pure=False)
def export_of_prelude(ref: str) -> Any:
    """`namespace/name`. A function from an earlier run may ask for what this run lacks."""
    library = current_run().library
    if library is None or ref not in library.values:
        message, hint = f"`{ref}` is not defined in this run", "attach the prelude that exports it"
        raise Fault("unbound_var", message, hint=hint, blame=False)
    return library.values[ref]


@builtin("#fault", "reason:str message:str hint:str? -> never", hidden=True)
def fault(reason: str, message: str, hint: str | None) -> NoReturn:
    """Stands for code that cannot work, such as an unknown name."""
    raise Fault(reason, message, hint=hint, blame=False)


@builtin("#unmatched", "-> nil", hidden=True)
def unmatched() -> None:
    """What `case` and `condp` give with no default."""
    warn(
        "nil_for_error",
        "no clause matched, so this gave nil, where Clojure fails",
        "add a default at the end",
    )


@builtin("#nth-in-try", "coll:seq(a) index:num -> a?", hidden=True)
def nth_in_try(coll: Any, index: Any) -> Any:
    """`nth` where the program may count on an exception."""
    if (item := nth(coll, index, MISSING)) is not MISSING:
        return item
    if not is_nil(coll):
        warn("nil_for_error", "`nth` found no item, and gave nil where Clojure fails", "give it a default")
    return None


@builtin("#new-key", "new:a old -> a", hidden=True)
def new_key(new: Any, old: Any) -> Any:
    """The key of an `assoc` from whose result `old` is then removed."""
    if is_respelling(new, old):
        message = "this also removes the key that was just added, since the two spellings are one key"
        warn("same_key", message, "use `update-keys`, or `dissoc` before `assoc`")
    return new


@builtin("#sequential", "value:a -> a", "value has-rest:bool -> vec?", hidden=True)
def sequential(value: Any, has_rest: bool = False) -> Any:
    """What a vector pattern takes apart."""
    if type(value) is list or type(value) is VectorVersion or type(value) is Stream or value is None:
        return value
    if shape(value) in ((list, str, dict, Set) if has_rest else (list, str)):
        return items(value)
    if is_nil(value):
        return None
    message = f"a vector pattern cannot take apart {describe(value)}"
    raise Fault("destructure_error", message, blame=False)


@builtin("#options", "arguments -> map?", hidden=True)
def options(arguments: Any) -> Any:
    """What a map pattern after `&` takes apart: keys and values in turn, then perhaps a map."""
    if arguments is None:
        return None
    given = items(arguments)
    if len(given) % 2 == 0:
        return hash_map(*given)
    if type(trailing := adopt(given[-1])) is dict:
        spend(len(trailing) * ITEM)
        return hash_map(*given[:-1]) | trailing
    if len(given) == 1 and trailing is None:
        return None
    raise mismatch("a value after each key", given)


@builtin("#for", "step:fn(a)->seq(b) coll:seq(a) -> vec(b)", hidden=True)
def comprehend(step: Any, coll: Any) -> Any:
    """One binding of `for`. For each item, `step` gives a sequence of results, or nil to stop."""
    call = callee(step, 1)
    if type(coll) is Stream:
        return cached_stream(lambda coll: _results(call, iter(each(coll)), ()), coll)
    results: list[Any] = []
    remaining = iter(each(coll))
    for done, item in enumerate(remaining, 1):
        part = call(item)
        if part is None:
            break
        if type(part) is Stream:
            return cached_stream(_results_after, call, coll, done, results, part)
        spend(len(part := items(part)) * ITEM)
        results += part
    return results


def _results_after(call: Any, coll: Any, done: int, *made: Any) -> Iterator[Any]:
    return _results(call, islice(each(coll), done, None), made)


def _results(call: Any, remaining: Iterator[Any], made: tuple[Any, ...]) -> Iterator[Any]:
    for part in made:
        yield from each(part)
    for item in remaining:
        if (part := call(item)) is None:
            return
        yield from each(part)


@builtin("#doseq", "step:fn(a)->b coll:seq(a) -> nil", hidden=True)
def for_effect(step: Any, coll: Any) -> None:
    """One binding of `doseq`. `step` gives false to stop."""
    call = callee(step, 1)
    for item in each(coll):
        if call(item) is False:
            break


@builtin("#lazy", "body:fn()->seq(a) -> vec(a)", hidden=True, endless=True)
def lazy(body: Any) -> Any:
    """`lazy-seq`."""
    return Stream(Link(MISSING, None, callee(body, 0)))


@builtin("#arities", "&functions:fn -> fn", hidden=True)
def several_arities(*functions: Function) -> Any:
    """One function from several, of which the first that takes the arguments is called."""
    mask = 0
    for function in functions:
        mask |= function.arities

    def call(*arguments: Any) -> Any:
        count = len(arguments)
        return next(function for function in functions if function.arities >> count & 1).call(*arguments)

    return Function(call, mask, functions[0].name, functions[0].params)


@builtin("#task", "id body:fn()->a -> any", hidden=True, pure=False)
def task(identifier: Any, body: Any) -> Any:
    """`task`: the body runs unless the journal has its result."""
    run = current_run()
    return run_task(run, run.journal, step_id(identifier), callee(body, 0))


def step_id(identifier: Any) -> str:
    identifier = adopt(identifier)
    if type(identifier) in (str, Keyword) or (type(identifier) is int and identifier.bit_length() <= 64):
        return str(identifier)
    raise mismatch("a string, keyword or integer as the id", identifier)
