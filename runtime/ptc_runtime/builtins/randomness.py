"""Random numbers, choices and UUIDs."""

import re
from typing import Any

from ptc_runtime.budget.meter import ITEM, paced
from ptc_runtime.builtins.conversions import double
from ptc_runtime.effects.log import digest
from ptc_runtime.effects.readings import branch_random
from ptc_runtime.errors import Fault
from ptc_runtime.registry import builtin
from ptc_runtime.values import MISSING, access
from ptc_runtime.values.adopt import adopt
from ptc_runtime.values.coerce import as_index, as_string, items
from ptc_runtime.values.order import sort_by_keys
from ptc_runtime.values.printing import describe
from ptc_runtime.values.stages import Stage, staged
from ptc_runtime.values.versions import VectorVersion

_UUID = r"[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"


@builtin("rand", "-> float", "n:num -> float", pure=False)
def rand(n: Any = 1) -> float:
    """A random float from 0 up to n, or up to 1."""
    return branch_random().random() * double(n)


@builtin("clojure.math/random Math/random", "-> float", pure=False)
def random() -> float:
    """A random float from 0 up to 1."""
    return rand()


@builtin("rand-int", "n:num -> int", pure=False)
def rand_int(n: Any) -> int:
    """A random integer from 0 up to n, without n."""
    return as_index(rand(n))


@builtin("rand-nth", "coll:seq(a) -> a?", pure=False)
def rand_nth(coll: Any) -> Any:
    """A random item, or nil if there is none."""
    sequence = coll if type(coll) is VectorVersion else items(coll)
    return access.item_at(sequence, rand_int(access.size(sequence)))


@builtin("shuffle", "coll:seq(a) -> vec(a)", pure=False)
def shuffle(coll: Any) -> Any:
    """The items in a random order."""
    values, draw = items(coll), branch_random().random
    return sort_by_keys(values, [draw() for _ in paced(values, ITEM)])


@builtin("random-sample", "probability:num -> fn", "probability:num coll:seq(a) -> vec(a)", pure=False)
def random_sample(probability: Any, coll: Any = MISSING) -> Any:
    """The items, each kept with this probability."""
    chance = double(probability)
    return staged(lambda: Stage(lambda batch: (item for item in batch if rand() < chance)), coll)


@builtin("random-uuid java.util.UUID/randomUUID UUID/randomUUID", "-> str", pure=False)
def random_uuid() -> str:
    """A random UUID, as a string."""
    from uuid import UUID

    # Hashed, since the generator's own output lets one work out what comes next.
    return str(UUID(digest(branch_random().getrandbits(256)), version=4))


@builtin("parse-uuid", "s -> str?")
def parse_uuid(s: Any) -> str | None:
    """A string that spells a UUID, in lower case, or else nil."""
    s = adopt(s)
    return s.lower() if type(s) is str and re.fullmatch(_UUID, s) else None


@builtin("UUID/fromString", "s:str -> str")
def uuid_from_string(s: Any) -> str:
    """Like `parse-uuid`, but fails for a string that spells no UUID."""
    if (parsed := parse_uuid(as_string(s))) is None:
        raise Fault("runtime_error", f"{describe(s)} is not a UUID")
    return parsed
