"""The clock and random values, which a replay must find as they were."""

import os
from collections.abc import Callable
from typing import TYPE_CHECKING, cast

from ptc_runtime.concurrency.scheduler import BRANCH
from ptc_runtime.effects.hooks import Caller
from ptc_runtime.effects.replay import replay_of

if TYPE_CHECKING:
    from random import Random


def read_clock(read: Callable[[], int]) -> int:
    """What `read` gave at this place of the program, the first time that the run came here."""
    caller = cast(Caller, BRANCH.get())
    caller.count += 1
    return replay_of(caller.gateway).reading(f"{caller.path}{caller.count}", read)


def branch_random() -> "Random":
    """Each branch has a generator of its own, so that what it draws does not depend on its siblings."""
    caller = cast(Caller, BRANCH.get())
    if caller.random is None:
        from random import Random

        seed = replay_of(caller.gateway).reading("seed", lambda: int.from_bytes(os.urandom(16)))
        caller.random = Random(f"{seed} {caller.path}")
    return caller.random
