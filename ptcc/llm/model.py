"""A provider's model, by name."""

import os
from collections.abc import Callable, Mapping
from typing import Any, Final, Literal
from urllib.parse import urlsplit

from ptcc.extras import MissingExtra, needs_extra
from ptcc.llm.catalog import ALIASES, COMPATIBLE, PROVIDERS, Endpoint, ModelName, offers, parse
from ptcc.llm.errors import LLMError
from ptcc.llm.functions import Emit, in_thread
from ptcc.llm.messages import LLMRequest, LLMResponse
from ptcc.tracing.secrets import keep_secret, redact
from ptcc.tracing.spans import note_model

_GRAMMAR_FIELDS: Final[dict[str, Callable[[str], dict[str, Any]]]] = {
    "llama.cpp": lambda grammar: {"grammar": grammar},
    "vllm": lambda grammar: {"structured_outputs": {"grammar": grammar}},
}


class Model:
    """A model's name with options. It is an async function from a request to a response.

    `timeout` is the seconds that one attempt may take. `cache` asks the provider to cache the prompt.
    `settings` are pydantic-ai's `ModelSettings`. The environment is read at each call.
    `grammar` names the server, which is then asked to hold replies to `LLMRequest.grammar`.
    """

    _grammar: str | None = None

    def __init__(
        self,
        name: str,
        *,
        api_key: str | None = None,
        base_url: str | None = None,
        max_tokens: int | None = None,
        temperature: float | None = None,
        timeout: float = 300.0,
        cache: bool = False,
        settings: Mapping[str, Any] | None = None,
        grammar: Literal["llama.cpp", "vllm"] | None = None,
    ) -> None:
        for option, text in (("name", name), ("api_key", api_key), ("base_url", base_url)):
            if not isinstance(text, str) and (text is not None or option == "name"):
                raise TypeError(f"{option} must be a string, not {type(text).__name__}")
        if max_tokens is not None and (type(max_tokens) is not int or max_tokens < 1):
            raise ValueError(f"max_tokens must be a whole number from 1, not {max_tokens!r}")
        if temperature is not None and not (isinstance(temperature, int | float) and temperature >= 0):
            raise ValueError(f"temperature must be a number from 0, not {temperature!r}")
        if not (isinstance(timeout, int | float) and 0 < timeout < float("inf")):
            raise ValueError(f"timeout must be a positive number of seconds, not {timeout!r}")
        keep_secret(api_key or "")
        try:
            self._named = parse(name)
        except LLMError as error:
            raise ValueError(str(error)) from None
        if api_key is not None and self._named.provider == "bedrock":
            raise ValueError(
                "bedrock takes no api_key: it uses AWS's credentials, or AWS_BEARER_TOKEN_BEDROCK"
            )
        if grammar not in (None, *_GRAMMAR_FIELDS):
            raise ValueError(f'grammar must name the server, "llama.cpp" or "vllm", not {grammar!r}')
        if grammar is not None and self._named.provider != COMPATIBLE:
            raise ValueError(f"only a model whose name starts with `{COMPATIBLE}:` takes a grammar")
        self.name, self._grammar = redact(name), grammar
        self._key, self._url, self._timeout = api_key, base_url, timeout
        chosen = {"max_tokens": max_tokens, "temperature": temperature, "cache": cache or None}
        self._settings = {
            **(settings or {}),
            **{key: value for key, value in chosen.items() if value is not None},
        }

    def __repr__(self) -> str:
        return f"<ptcc.Model {self.name}>"

    async def __call__(self, request: LLMRequest, emit: Emit | None = None) -> LLMResponse:
        """One attempt, streamed if there is an `emit` to await with each chunk. Raises `LLMError`."""
        endpoint = self._endpoint()
        note_model(endpoint.provider, endpoint.model, endpoint.url)
        # The first call imports an SDK, which takes seconds.
        ask = await in_thread(lambda: self._connect(endpoint))
        response: LLMResponse = await ask(request, self._settings_for(request), emit)
        return response

    def _settings_for(self, request: LLMRequest) -> dict[str, Any]:
        if self._grammar is None or request.grammar is None:
            return self._settings
        fields = _GRAMMAR_FIELDS[self._grammar](request.grammar)
        return self._settings | {"extra_body": {**self._settings.get("extra_body", {}), **fields}}

    @staticmethod
    def _connect(endpoint: Endpoint) -> Any:
        try:
            with needs_extra("llm", f"the model `{endpoint}`"):
                from ptcc.llm.providers.exchange import Exchange

                return Exchange(endpoint).ask
        except MissingExtra as error:
            raise LLMError("missing_extra", str(error)) from None

    def _endpoint(self) -> Endpoint:
        named = self._choose()
        provider = PROVIDERS[named.provider]
        key = provider.key() if self._key is None else self._key.strip()
        source = " or ".join(provider.key_variables) if self._key is None else "api_key"
        if provider.needs_key and not key:
            raise LLMError("missing_key", f"the model `{self.name}` needs a key: set {source}")
        if key and not (key.isascii() and key.isprintable()):
            message = f"the key in {source} holds a line break or another character that no key has"
            raise LLMError("missing_key", message)
        keep_secret(key or "")
        url = self._url or named.url or os.environ.get(provider.url_variable) or None
        if url is None and named.provider == COMPATIBLE:
            message = (
                f"`{self.name}` names no server: write {COMPATIBLE}:URL|MODEL, or set {provider.url_variable}"
            )
            raise LLMError("unknown_model", message)
        if url is not None and not _is_http(url):
            raise LLMError("unknown_model", f"`{url}` is not a URL such as http://localhost:8080/v1")
        return Endpoint(
            named.provider, named.model, url, key or None, source or "AWS's credentials", self._timeout
        )

    def _choose(self) -> ModelName:
        if self.name not in ALIASES or self._key is not None or self._url is not None:
            return self._named
        for offer in offers(self.name):
            if PROVIDERS[offer.provider].key():
                return offer
        variables = " or ".join(PROVIDERS[offer.provider].key_variables[0] for offer in offers(self.name))
        raise LLMError("missing_key", f"the model `{self.name}` needs a key: set {variables}")


def _is_http(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
