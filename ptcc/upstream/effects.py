"""What an upstream tool does, from what its server says and what the configuration does."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from ptc_runtime.errors import did_you_mean
from ptc_runtime.signatures.types import canonical
from ptcc.upstream.connection import Hints
from ptcc.upstream.settings import Effects, ToolEffects


class EffectDeclaration(NamedTuple):
    """As `Tool` takes them."""

    effect: Literal["read", "write"] | None
    approve: bool
    idempotent: bool


def declaration_of(tool: str, hints: Hints, settings: Effects | None) -> EffectDeclaration:
    """A setting for the tool comes before one for the server, and that before a hint."""
    said: dict[str, object] = {}
    if settings is not None:
        alike = [name for name in settings.tools if canonical(name) == canonical(tool)]
        for layer in [settings, *(settings.tools[name] for name in sorted(alike, key=tool.__eq__))]:
            said |= layer.model_dump(exclude_none=True, exclude={"tools"})
    rule = ToolEffects.model_validate(said)
    hinted: Literal["read", "write"] | None = None
    if hints.read_only is not None or rule.idempotent:
        hinted = "read" if hints.read_only else "write"
    effect = rule.effect or hinted
    if isinstance(rule.approve, str):
        approve = effect != "read" and (rule.approve == "writes" or hints.destructive)
    else:
        approve = bool(rule.approve)
    idempotent = hints.idempotent if rule.idempotent is None else rule.idempotent
    return EffectDeclaration(effect, approve, effect == "write" and idempotent)


def stray_setting(settings: Effects | None, tools: Iterable[str]) -> str | None:
    """A misspelt name would leave the real tool without its approval."""
    listed = {canonical(name): name for name in tools}
    for name in settings.tools if settings else ():
        if canonical(name) not in listed:
            hint = did_you_mean(name, listed.values())
            return f"`effects` names the tool `{name}`, which it does not have" + (
                f"; {hint}" if hint else ""
            )
    return None
