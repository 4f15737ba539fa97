"""What a module of format 1 needs to answer as a newer one does.

Its code takes only `None` and `False` themselves for nil and false. Where numpy or Arrow is loaded, its
inputs and its tools' results are therefore searched for their own, at a cost that newer code does not pay.
"""

import sys
from collections.abc import Callable
from functools import cache
from itertools import pairwise
from types import CodeType
from typing import Any, Final

from ptc_runtime.abi import GRANTS, builtin
from ptc_runtime.values.adopt import adopt_eagerly

_TOOL_CALLS: Final = ("#tool", "#prelude-tool")


def grants_for(code: CodeType, *, has_prelude: bool) -> dict[str, Any]:
    """A prelude's functions test the values that the program gives them."""
    is_needed = cache(lambda: has_prelude or _tests_nil_or_false(code))

    def link(name: str) -> Callable[..., Any]:
        call = builtin(name)
        if name != "#input" and name not in _TOOL_CALLS:
            return call

        def read(*arguments: Any) -> Any:
            value = call(*arguments)
            if ("numpy" in sys.modules or "pyarrow" in sys.modules) and is_needed():
                return adopt_eagerly(value, keep=name == "#input")
            return value

        return read

    return GRANTS | {"builtin": link}


def _tests_nil_or_false(code: CodeType) -> bool:
    import dis

    for first, second in pairwise(
        step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"
    ):
        is_constant = first.opname == "LOAD_CONST" and (first.argval is None or first.argval is False)
        if second.opname.endswith("_NONE") or (is_constant and second.opname == "IS_OP"):
            return True
    return any(_tests_nil_or_false(inner) for inner in code.co_consts if type(inner) is CodeType)
