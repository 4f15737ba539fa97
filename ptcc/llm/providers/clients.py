"""pydantic-ai's model for each provider. Only the SDK in use is imported."""

import os
from collections.abc import Callable
from functools import lru_cache
from typing import Any, Final

from pydantic_ai.models import Model

from ptcc.llm.catalog import COMPATIBLE
from ptcc.llm.errors import LLMError
from ptcc.llm.model import Endpoint

_NO_KEY: Final = "none"
"""Given no key at all, OpenAI's SDK would send the one in OPENAI_API_KEY."""


def _anthropic(at: Endpoint) -> Model:
    from pydantic_ai.models.anthropic import AnthropicModel
    from pydantic_ai.providers.anthropic import AnthropicProvider

    return AnthropicModel(at.model, provider=AnthropicProvider(api_key=at.key, base_url=at.url))


def _openai(at: Endpoint) -> Model:
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.profiles.openai import OpenAIModelProfile
    from pydantic_ai.providers.openai import OpenAIProvider

    # Half a program may well be a valid program, so a stream must say that it is complete.
    profile = OpenAIModelProfile(openai_chat_streaming_requires_finish_reason=True)
    if at.provider == COMPATIBLE:
        profile["openai_chat_supports_max_completion_tokens"] = False
    provider = OpenAIProvider(base_url=at.url, api_key=at.key or _NO_KEY)
    return OpenAIChatModel(at.model, provider=provider, profile=profile)


def _openrouter(at: Endpoint) -> Model:
    from pydantic_ai.models.openrouter import OpenRouterModel
    from pydantic_ai.profiles.openai import OpenAIModelProfile
    from pydantic_ai.providers.openrouter import OpenRouterProvider

    profile = OpenAIModelProfile(openai_chat_streaming_requires_finish_reason=True)
    provider = OpenRouterProvider(api_key=at.key, base_url=at.url)
    return OpenRouterModel(at.model, provider=provider, profile=profile)


def _ollama(at: Endpoint) -> Model:
    from pydantic_ai.models.ollama import OllamaModel
    from pydantic_ai.profiles.openai import OpenAIModelProfile
    from pydantic_ai.providers.ollama import OllamaProvider

    profile = OpenAIModelProfile(openai_chat_streaming_requires_finish_reason=True)
    url = (at.url or "http://localhost:11434").rstrip("/").removesuffix("/v1") + "/v1"
    return OllamaModel(at.model, provider=OllamaProvider(url, at.key or _NO_KEY), profile=profile)


def _google(at: Endpoint) -> Model:
    from pydantic_ai.models.google import GoogleModel
    from pydantic_ai.providers.google import GoogleProvider

    return GoogleModel(at.model, provider=GoogleProvider(api_key=at.key or _NO_KEY, base_url=at.url))


def _bedrock(at: Endpoint) -> Model:
    from pydantic_ai.models.bedrock import BedrockConverseModel
    from pydantic_ai.providers.bedrock import BedrockProvider

    environment = frozenset(item for item in os.environ.items() if item[0].startswith("AWS_"))
    client = _bedrock_client(at.url, at.timeout, environment)
    return BedrockConverseModel(at.model, provider=BedrockProvider(bedrock_client=client))


@lru_cache(maxsize=8)
def _bedrock_client(url: str | None, timeout: float, environment: frozenset[tuple[str, str]]) -> Any:
    """Unlike the other clients it belongs to no event loop, and finding credentials is slow, so it is kept."""
    import boto3  # type: ignore[import-untyped]
    from botocore.config import Config  # type: ignore[import-untyped]

    variables = dict(environment)
    session = boto3.Session(region_name=variables.get("AWS_REGION"))
    if session.region_name is None:
        raise LLMError("missing_key", "bedrock needs a region: set AWS_REGION")
    if "AWS_BEARER_TOKEN_BEDROCK" not in variables and session.get_credentials() is None:
        raise LLMError(
            "missing_key",
            "bedrock needs credentials: set AWS_PROFILE, AWS_BEARER_TOKEN_BEDROCK, "
            "or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY",
        )
    config = Config(read_timeout=timeout, retries={"total_max_attempts": 1}, max_pool_connections=64)
    return session.client("bedrock-runtime", endpoint_url=url, config=config)


CLIENTS: Final[dict[str, Callable[[Endpoint], Model]]] = {
    "anthropic": _anthropic,
    "openai": _openai,
    "google": _google,
    "openrouter": _openrouter,
    "bedrock": _bedrock,
    "ollama": _ollama,
    COMPATIBLE: _openai,
}
