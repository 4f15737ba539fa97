"""Names in messages: a short list of them, and the one that was probably meant."""

import re
from collections.abc import Collection
from typing import Final

_MOST_LISTED: Final = 12
_LONGEST: Final = 60


def listing(names: Collection[str]) -> str:
    shown = [f"`{name[:40]}`" for name in list(names)[:_MOST_LISTED]]
    return ", ".join(shown) + (f" and {len(names) - len(shown)} more" if len(names) > len(shown) else "")


def nearest(name: str, known: Collection[str], *, strictly: bool = False) -> str | None:
    """Case, spaces and punctuation count for nothing. `strictly` allows for a typing slip, and no more."""
    from difflib import get_close_matches

    spellings = {_letters(other): other for other in known if len(other) <= _LONGEST}
    if strictly:  # `address2` is not a slip for `address1`
        spellings = {
            letters: other for letters, other in spellings.items() if _digits(other) == _digits(name)
        }
    closest = get_close_matches(_letters(name[:100]), spellings, n=1, cutoff=0.85 if strictly else 0.7)
    return spellings[closest[0]] if closest else None


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name).casefold()


def _digits(name: str) -> list[str]:
    return re.findall(r"\d", name)
