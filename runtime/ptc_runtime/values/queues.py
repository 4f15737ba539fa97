"""Clojure's PersistentQueue: a vector, except that `peek` and `pop` work at its front."""

from typing import Any

from ptc_runtime.values import Deferred
from ptc_runtime.values.adopt import adopt


class Queue(Deferred):
    __slots__ = ("contents",)

    def __init__(self, contents: Any) -> None:
        self.contents = contents

    def realize(self) -> Any:
        return adopt(self.contents)
