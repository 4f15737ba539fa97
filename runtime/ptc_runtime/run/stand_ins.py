"""What takes the place of an object that stayed in another process."""

from collections.abc import Callable, Mapping
from contextvars import ContextVar
from functools import lru_cache
from typing import Any, ClassVar, Final, NamedTuple, NoReturn
from weakref import WeakValueDictionary

from ptc_runtime.errors import Fault
from ptc_runtime.values.foreign import CLOSED
from ptc_runtime.values.foreign.readers import SEQUENCES, Nature, ObjectReader, Proxy

Key = tuple[int, int]
"""A process, and an object's identity in it."""

ASK_HOST: Final = ContextVar[Callable[["StandIn", str], Any] | None]("ptc_ask_host", default=None)
"""In a worker: gets the "items" or the "fields" of a sequence, which is sent only if the program reads it."""


class Traits(NamedTuple):
    """What a stand-in's class takes from the object's."""

    nature: Nature = Nature.OBJECT
    has_fields: bool = False
    has_equality: bool = False


class StandIn(Proxy):
    """For an object in another process. Its class has the name of that object's, which messages show."""

    traits: ClassVar[Traits]

    def __init__(self, key: Key) -> None:
        self.key = key
        self.views: dict[str, Any] = {}
        """What a program sees in the object."""

    def __call__(self, *_: Any) -> NoReturn:
        message = "this lazy sequence stayed in the process that began to read it"
        raise Fault("runtime_error", message, hint="define it again, or keep a part with `take`", blame=False)

    def view(self, part: str = "items") -> Any:
        if part not in self.views and self.traits.nature in SEQUENCES and (ask := ASK_HOST.get()):
            self.views[part] = ask(self, part)
        return self.views.get(part, CLOSED if part == "items" else None)


_stand_ins: Final[WeakValueDictionary[tuple[Key, str, Traits], StandIn]] = WeakValueDictionary()


def find_in(table: Mapping[Key, Any], key: Key, name: str, traits: Traits = Traits()) -> Any:  # noqa: B008
    """The object, if it is in this process, or else the one stand-in for it."""
    if key in table:
        return table[key]
    return _stand_ins.setdefault((key, name, traits), _stand_in_class(name, traits)(key))


@lru_cache(maxsize=256)
def _stand_in_class(name: str, traits: Traits) -> Callable[[Key], StandIn]:
    fields = (lambda stand_in: stand_in.view("fields")) if traits.has_fields else None
    reader = ObjectReader(StandIn.view, traits.nature, fields)
    return type(name, (StandIn,), {"traits": traits, "reader": reader, "has_equality": traits.has_equality})
