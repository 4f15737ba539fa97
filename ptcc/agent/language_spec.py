"""The part of the system prompt that teaches the language, put together from the prompt files."""

import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, Final, Literal

from ptc_runtime import Memory
from ptcc.codemode.inventory import prompt_file
from ptcc.llm import LLM, Message


@dataclass(frozen=True, slots=True)
class Profile:
    """How the model is to answer, and what else it is told."""

    behavior: Literal["single_shot", "explicit_return"]
    reference: Literal["full", "none"] | None = "full"
    journal: bool = False

    def __post_init__(self) -> None:
        if self.behavior not in ("single_shot", "explicit_return"):
            raise ValueError(f'behavior must be "single_shot" or "explicit_return", not {self.behavior!r}')
        if self.reference not in ("full", "none", None):
            raise ValueError(f'reference must be "full" or "none", not {self.reference!r}')
        if not isinstance(self.journal, bool):
            raise ValueError(f"journal must be True or False, not {self.journal!r}")
        if self.journal and self.behavior == "single_shot":
            raise ValueError("a journal needs several turns, so it cannot go with single_shot")


@dataclass(frozen=True, slots=True)
class PromptContext:
    """What a `language_spec` function is given before each turn."""

    turn: int
    model: LLM | None
    memory: Memory
    messages: list[Message]


_SPECS: Final = {
    "single_shot": Profile("single_shot"),
    "explicit_return": Profile("explicit_return"),
    "explicit_journal": Profile("explicit_return", journal=True),
}


class LanguageSpec:
    """The built-in texts, for building on."""

    @staticmethod
    def get(name: str) -> str:
        if name not in _SPECS:
            raise ValueError(f"there is no language spec {name!r}; there are {', '.join(_SPECS)}")
        return LanguageSpec.resolve_profile(_SPECS[name])

    @staticmethod
    def resolve_profile(profile: Any, **options: Any) -> str:
        """From a `Profile`, a behaviour's name with options, or `("profile", behavior, options)`."""
        chosen = _as_profile(profile, options)
        names = ["reference"] if chosen.reference == "full" else []
        names += ["single_shot"] if chosen.behavior == "single_shot" else ["multi_turn", "explicit_return"]
        return "\n\n".join(map(prompt_file, [*names, "journal"] if chosen.journal else names))


def spec_text(spec: Any) -> str:
    """A string is the text itself, unless it is one word such as a spec's name."""
    if not isinstance(spec, str):
        return LanguageSpec.resolve_profile(spec)
    return LanguageSpec.get(spec) if re.fullmatch("[a-z]+(_[a-z]+)+", spec) else spec


def _as_profile(given: Any, options: dict[str, Any]) -> Profile:
    fields: dict[str, Any]
    match given:
        case Profile():
            fields = asdict(given)
        case "explicit_journal":
            return _as_profile(_SPECS[given], options)
        case str(behavior) | ["profile", behavior]:
            fields = {"behavior": behavior}
        case ["profile", behavior, Mapping() as more] | [str(behavior), Mapping() as more]:
            fields = {"behavior": behavior, **more}
        case {"behavior": _}:
            fields = dict(given)
        case _:
            raise ValueError(f'a profile must be a Profile or ("profile", behavior, options), not {given!r}')
    merged = fields | options
    if unknown := merged.keys() - {"behavior", "reference", "journal"}:
        raise ValueError(f"a profile has the options reference and journal, not {unknown.pop()!r}")
    return Profile(**merged)
