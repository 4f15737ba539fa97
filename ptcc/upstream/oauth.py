"""OAuth for MCP servers. The SDK finds the authorisation server, and gets and renews the tokens."""

import httpx2
from mcp.client import oauth

from ptcc.upstream.settings import McpHttp


def auth_for(server: McpHttp) -> httpx2.Auth | None:
    """Raises `ValueError`."""
    if (settings := server.oauth) is None:
        return None
    client = None
    if settings.client_id is not None:
        if settings.issuer is None:
            raise ValueError("`oauth` needs the `issuer` that its `client_id` is registered with")
        client = oauth.RegisteredClient(
            issuer=settings.issuer, client_id=settings.client_id, client_secret=settings.client_secret
        )
    is_service = settings.grant == "client_credentials"
    if (is_service or settings.client_secret) and not (client and settings.client_secret):
        raise ValueError("`oauth` needs `issuer`, `client_id` and `client_secret`")
    for_server = oauth.ServerSettings(
        client=client,
        issuer=settings.issuer,
        grant=oauth.client_credentials if is_service else None,
        scopes=(settings.scopes or []) if is_service else settings.scopes,
        redirect_uri=settings.redirect_uri,
        allow_fixed_redirect_uri=client is not None,
        allow_insecure_http=server.allow_insecure_auth,
    )
    store = None
    if settings.token_folder is not None:
        store = oauth.FileOAuthStore(settings.token_folder, encryption_key=settings.token_key)
    return oauth.BrowserAuth("ptcc", store=store, server_settings={server.url: for_server})
