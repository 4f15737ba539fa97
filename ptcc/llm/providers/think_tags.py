"""Only a `<think>` section that opens a reply is reasoning. Further in, it may be a program's string.

pydantic-ai holds a stream to that, but cuts every such section out of a reply that comes whole.
"""

from copy import copy
from typing import Final

from pydantic_ai import messages as ai
from pydantic_ai.models import Model
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.profiles import DEFAULT_THINKING_TAGS

_CUTTING: Final = {"OpenAIChatModel", "GroqModel", "HuggingFaceModel"}
"""By name, since each class needs an SDK of its own."""
_UNUSED_TAGS: Final = ("<\0think>", "</\0think>")


def keeping_tags(model: Model, cut: list[tuple[str, str]]) -> Model:
    """A copy that leaves its text whole. `cut` gains the tags that it would have looked for."""
    if isinstance(model, FallbackModel):
        model = copy(model)
        model.models = [keeping_tags(each, cut) for each in model.models]
    elif any(kind.__name__ in _CUTTING for kind in type(model).__mro__):
        cut.append(model.profile.get("thinking_tags", DEFAULT_THINKING_TAGS))
        model = copy(model)
        model.profile = model.profile | {"thinking_tags": _UNUSED_TAGS}
    return model


def drop_opening_thought(reply: ai.ModelResponse, tags: list[tuple[str, str]]) -> None:
    if first := next((part for part in reply.parts if isinstance(part, ai.TextPart)), None):
        for opening, closing in tags:
            if first.content.lstrip().startswith(opening) and closing in first.content:
                first.content = first.content.partition(closing)[2]
                return
