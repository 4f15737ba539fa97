"""pydantic-ai's model for each provider. Only the SDK in use is imported."""

import os
from collections.abc import Callable
from functools import cache, lru_cache
from ssl import SSLContext
from typing import Any, Final

from httpx2 import AsyncClient, Timeout, create_ssl_context
from pydantic_ai.models import Model
from pydantic_ai.profiles.openai import OpenAIModelProfile

from ptcc.llm.catalog import COMPATIBLE, Endpoint
from ptcc.llm.errors import LLMError

_NO_KEY: Final = "none"
"""Given no key at all, OpenAI's SDK would send the one in OPENAI_API_KEY."""
_CONNECT_TIMEOUT: Final = 10.0
_CHAT: Final = OpenAIModelProfile(
    # Half a program may well be a valid program, so a stream must say that it is complete.
    openai_chat_streaming_requires_finish_reason=True,
    openai_chat_supports_max_completion_tokens=False,
)


def http_client(at: Endpoint) -> AsyncClient:
    return AsyncClient(verify=_certificates(), timeout=Timeout(at.timeout, connect=_CONNECT_TIMEOUT))


@cache
def _certificates() -> SSLContext:
    """Loading them costs far more than all the rest of a client."""
    return create_ssl_context()


def _anthropic(at: Endpoint, http: AsyncClient) -> Model:
    from pydantic_ai.models.anthropic import AnthropicModel
    from pydantic_ai.providers.anthropic import AnthropicProvider

    return AnthropicModel(
        at.model, provider=AnthropicProvider(api_key=at.key, base_url=at.url, http_client=http)
    )


def _openai(at: Endpoint, http: AsyncClient) -> Model:
    """The Responses API, since OpenAI's newer models refuse tools over Chat Completions."""
    from pydantic_ai.models.openai import OpenAIResponsesModel, OpenAIResponsesModelSettings
    from pydantic_ai.providers.openai import OpenAIProvider

    # Each request holds the whole history, encrypted reasoning included, so OpenAI need keep nothing.
    settings = OpenAIResponsesModelSettings(openai_store=False)
    provider = OpenAIProvider(base_url=at.url, api_key=at.key, http_client=http)
    return OpenAIResponsesModel(at.model, provider=provider, settings=settings)


def _compatible(at: Endpoint, http: AsyncClient) -> Model:
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    provider = OpenAIProvider(base_url=at.url, api_key=at.key or _NO_KEY, http_client=http)
    return OpenAIChatModel(at.model, provider=provider, profile=_CHAT)


def _openrouter(at: Endpoint, http: AsyncClient) -> Model:
    from pydantic_ai.models.openrouter import OpenRouterModel
    from pydantic_ai.providers.openrouter import OpenRouterProvider

    provider = OpenRouterProvider(api_key=at.key, base_url=at.url, http_client=http)
    return OpenRouterModel(at.model, provider=provider, profile=_CHAT)


def _ollama(at: Endpoint, http: AsyncClient) -> Model:
    from pydantic_ai.models.ollama import OllamaModel
    from pydantic_ai.providers.ollama import OllamaProvider

    url = (at.url or "http://localhost:11434").rstrip("/").removesuffix("/v1") + "/v1"
    return OllamaModel(
        at.model, provider=OllamaProvider(url, at.key or _NO_KEY, http_client=http), profile=_CHAT
    )


def _google(at: Endpoint, http: AsyncClient) -> Model:
    from google.genai import Client, types
    from pydantic_ai.models.google import GoogleModel
    from pydantic_ai.providers.google import GoogleProvider

    options = types.HttpOptions(
        base_url=at.url,
        httpx_async_client=http,
        client_args={"verify": _certificates()},
        async_client_args={"ssl": _certificates()},
    )
    client = Client(vertexai=False, api_key=at.key, http_options=options)
    return GoogleModel(at.model, provider=GoogleProvider(client=client))


def _bedrock(at: Endpoint, http: AsyncClient) -> Model:
    from pydantic_ai.models.bedrock import BedrockConverseModel
    from pydantic_ai.providers.bedrock import BedrockProvider

    environment = frozenset(item for item in os.environ.items() if item[0].startswith("AWS_"))
    client = _bedrock_client(at.url, at.timeout, environment)
    return BedrockConverseModel(at.model, provider=BedrockProvider(bedrock_client=client))


@lru_cache(maxsize=8)
def _bedrock_client(url: str | None, timeout: float, environment: frozenset[tuple[str, str]]) -> Any:
    """This client is kept, since it belongs to no event loop and finding credentials is slow."""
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
    config = Config(
        connect_timeout=_CONNECT_TIMEOUT,
        read_timeout=timeout,
        retries={"total_max_attempts": 1},
        max_pool_connections=64,
    )
    return session.client("bedrock-runtime", endpoint_url=url, config=config)


CLIENTS: Final[dict[str, Callable[[Endpoint, AsyncClient], Model]]] = {
    "anthropic": _anthropic,
    "openai": _openai,
    "google": _google,
    "openrouter": _openrouter,
    "bedrock": _bedrock,
    "ollama": _ollama,
    COMPATIBLE: _compatible,
}
