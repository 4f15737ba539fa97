"""Inputs, tools, leaving the program, and what special forms expand to."""

from ptc_runtime.run.columns import HISTORY
from ptcc.compiler.typecheck import wording
from ptcc.compiler.typecheck.calls import CallSite, rule
from ptcc.compiler.typecheck.findings import CAUGHT, GUARDED, REACHED, UNSEEN, Problem
from ptcc.compiler.typecheck.types import (
    ANY,
    MAP,
    NEVER,
    NILS,
    OTHER,
    SET,
    STR,
    STRING,
    VEC,
    Type,
    collection,
    join,
    join_all,
)


@rule("#fault")
def fault(use: CallSite) -> Type:
    reason, message, hint = (arg.constant for arg in use.args)
    raise Problem(reason, message, hint)


@rule("#input")
def read_input(use: CallSite) -> Type:
    name, checker = use.args[0].constant, use.checker
    checker.note_input(use)
    if (problem := checker.boundary.undeclared_input(name)) is not None:
        use.suspect("input", problem)
    return checker.frame.locals.get(f"data/{name}") or checker.boundary.input(name)


@rule("#history")
def history(use: CallSite) -> Type:
    return use.checker.value_from_earlier_run(HISTORY, str(use.args[0].constant))


@rule("#tool")
def tool(use: CallSite) -> Type:
    return use.checker.boundary.call_tool(use)


@rule("return")
def leave(use: CallSite) -> Type:
    checker = use.checker
    checker.boundary.check_result(checker, use.args[0], use.node)
    checker.may_return = checker.may_have_returned = True
    return NEVER


@rule("#sequential")
def sequential(use: CallSite) -> Type:
    if (whole := use.args[0]).paths:
        return whole
    if len(use.args) > 1 and whole.kinds & (MAP | SET):
        use.clear("pattern")
        return join(whole.only(VEC | NILS), collection(VEC, ANY))
    if whole.kinds & (VEC | STR) or not whole.kinds & ~NILS:
        use.clear("pattern")
    else:
        message = f"a vector pattern cannot take apart {wording.describe(whole)}"
        hint = "use `seq` on a set, and a pattern such as `{:keys [a b]}` for a map"
        problem = Problem("type_mismatch", message, hint, reason="destructure_error")
        if not whole.kinds & NILS:
            raise problem
        use.suspect("pattern", problem)
    parts = whole.only(VEC | NILS)
    return join(parts, collection(VEC, STRING)) if whole.kinds & STR else parts


@rule("#catch")
def catch(use: CallSite) -> Type:
    results = [use.call(0, [], CAUGHT)]
    for handler in range(2, len(use.args), 2):
        results.append(use.call(handler, [Type(OTHER)], GUARDED))
    return join_all(results)


@rule("#finally")
def finally_(use: CallSite) -> Type:
    # A `return` in either part prevails over a fault in the other.
    use.call(1, [], UNSEEN)
    result = use.call(0, [], UNSEEN if use.checker.may_return else REACHED)
    if not use.checker.may_return:
        use.call(1, [])
    return result
