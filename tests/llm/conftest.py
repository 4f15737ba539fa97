import os
import socket

import pytest

from llm.loopback import KEY, Server

_PROVIDERS = ("ANTHROPIC_", "OPENAI_", "OPENROUTER_", "GOOGLE_", "GEMINI_", "OLLAMA_", "AWS_")


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    """No key or address of the developer's is in reach, and no name but the loopback address resolves."""
    for name in list(os.environ):
        if name.startswith(_PROVIDERS) or name.upper().endswith("_PROXY"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG"):
        monkeypatch.setenv(name, os.devnull)
    resolve = socket.getaddrinfo

    def only_loopback(host, *rest, **options):
        assert host in ("127.0.0.1", b"127.0.0.1"), f"a test tried to reach {host}"
        return resolve(host, *rest, **options)

    monkeypatch.setattr(socket, "getaddrinfo", only_loopback)


@pytest.fixture
def server(offline, monkeypatch):
    """Stands for every provider. The environment holds its address and a key for each."""
    with Server() as server:
        for provider in ("ANTHROPIC", "OPENAI", "OPENROUTER", "OLLAMA", "OPENAI_COMPAT"):
            monkeypatch.setenv(f"{provider}_BASE_URL", server.url)
            monkeypatch.setenv(f"{provider}_API_KEY", KEY)
        monkeypatch.setenv("GOOGLE_GEMINI_BASE_URL", server.url)
        monkeypatch.setenv("GOOGLE_API_KEY", KEY)
        monkeypatch.setenv("AWS_ENDPOINT_URL_BEDROCK_RUNTIME", server.url)
        monkeypatch.setenv("AWS_ACCESS_KEY_ID", KEY)
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "dummy-secret-for-signing")
        monkeypatch.setenv("AWS_REGION", "us-east-1")
        yield server


@pytest.fixture
def waits(monkeypatch):
    """The delays between attempts, which are noted and not waited for."""
    delays = []

    async def note(seconds):
        delays.append(seconds)

    monkeypatch.setattr("ptcc.llm.calling.sleep", note)
    return delays
