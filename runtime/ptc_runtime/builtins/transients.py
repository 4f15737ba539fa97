"""Transients. Changing a collection is cheap as it is, so these are the ordinary functions.

The compiler refuses a change whose result is dropped, which could only work by mutation.
"""

from typing import Any

from ptc_runtime.builtins import collections
from ptc_runtime.registry import builtin


@builtin("transient persistent!", "coll:a -> a")
def same(coll: Any) -> Any:
    """The collection as it is."""
    return coll


@builtin("conj!", "-> vec(never)", "coll:a -> a", "coll:vec|set|map? x &xs -> vec|set|map")
def conj(*arguments: Any) -> Any:
    """As `conj`. The result must be used."""
    return collections.conj(*arguments)


@builtin("assoc!", "coll:map|vec? key value &keyvals -> map|vec")
def assoc(*arguments: Any) -> Any:
    """As `assoc`. The result must be used."""
    return collections.assoc(*arguments)


@builtin("dissoc!", "m:map(k,v)? &keys -> map(k,v)?")
def dissoc(*arguments: Any) -> Any:
    """As `dissoc`. The result must be used."""
    return collections.dissoc(*arguments)


@builtin("disj!", "s:set(a)? &xs -> set(a)?")
def disj(*arguments: Any) -> Any:
    """As `disj`. The result must be used."""
    return collections.disj(*arguments)


@builtin("pop!", "coll:vec(a)? -> vec(a)?")
def pop(coll: Any) -> Any:
    """As `pop`. The result must be used."""
    return collections.pop(coll)
