"""The providers and aliases that a model's name can hold."""

import os
from typing import Final, NamedTuple

from ptc_runtime.errors import did_you_mean
from ptcc.llm.errors import LLMError


class Provider(NamedTuple):
    key_variables: tuple[str, ...]
    url_variable: str
    needs_key: bool = True

    def key(self) -> str | None:
        return next(filter(None, (os.environ.get(name, "").strip() for name in self.key_variables)), None)


COMPATIBLE: Final = "openai-compat"

PROVIDERS: Final = {
    "anthropic": Provider(("ANTHROPIC_API_KEY",), "ANTHROPIC_BASE_URL"),
    "openai": Provider(("OPENAI_API_KEY",), "OPENAI_BASE_URL"),
    "google": Provider(("GOOGLE_API_KEY", "GEMINI_API_KEY"), "GOOGLE_GEMINI_BASE_URL"),
    "openrouter": Provider(("OPENROUTER_API_KEY",), "OPENROUTER_BASE_URL"),
    "bedrock": Provider((), "AWS_ENDPOINT_URL_BEDROCK_RUNTIME", needs_key=False),
    "ollama": Provider(("OLLAMA_API_KEY",), "OLLAMA_BASE_URL", needs_key=False),
    # It has a variable of its own, so that OpenAI's key never goes to somebody else's server.
    COMPATIBLE: Provider(("OPENAI_COMPAT_API_KEY",), "OPENAI_COMPAT_BASE_URL", needs_key=False),
}

ALIASES: Final = {
    "haiku": {
        "anthropic": "claude-haiku-4-5",
        "openrouter": "anthropic/claude-haiku-4.5",
        "bedrock": "global.anthropic.claude-haiku-4-5-20251001-v1:0",
    },
    "sonnet": {
        "anthropic": "claude-sonnet-4-6",
        "openrouter": "anthropic/claude-sonnet-4.6",
        "bedrock": "global.anthropic.claude-sonnet-4-6",
    },
    "gpt": {"openai": "gpt-6-luna", "openrouter": "openai/gpt-6-luna"},
    "gemini": {"google": "gemini-3.8-flash", "openrouter": "google/gemini-3.8-flash"},
}


class Endpoint(NamedTuple):
    provider: str
    model: str
    url: str | None
    key: str | None
    key_source: str
    """Where the key is read from, for messages."""
    timeout: float

    def __repr__(self) -> str:
        return f"{self.provider}:{self.model}"


class ModelName(NamedTuple):
    provider: str
    model: str
    url: str | None = None


def parse(name: str, known: tuple[str, ...] = ()) -> ModelName:
    """`known` are the registry's names, for the hint. An alias alone means its maker's provider."""
    if name in ALIASES:
        return ModelName(*next(iter(ALIASES[name].items())))
    provider, colon, model = name.partition(":")
    if not colon:
        names = [*known, *ALIASES]
        hint = did_you_mean(name, names) or f"write provider:model, or one of {', '.join(names)}"
        raise LLMError("unknown_model", f"there is no model `{name}`: {hint}")
    if provider not in PROVIDERS:
        hint = did_you_mean(provider, PROVIDERS) or f"the providers are {', '.join(PROVIDERS)}"
        raise LLMError("unknown_model", f"there is no provider `{provider}`: {hint}")
    url = None
    if provider == COMPATIBLE and "://" in model:
        url, _, model = model.partition("|")
    if not model.strip():
        form = f"{provider}:URL|MODEL" if provider == COMPATIBLE else f"{provider}:MODEL"
        raise LLMError("unknown_model", f"`{name}` names no model: write {form}")
    return ModelName(provider, ALIASES.get(model, {}).get(provider, model), url)


def offers(alias: str) -> list[ModelName]:
    """Where an alias alone may go, in order of preference. Bedrock is used only when it is named."""
    return [ModelName(*offer) for offer in ALIASES[alias].items() if PROVIDERS[offer[0]].needs_key]
