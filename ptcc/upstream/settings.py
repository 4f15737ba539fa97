"""The entries of a configuration, as they are written."""

from typing import Annotated, Any, Final, Literal

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, PositiveInt

from ptc_runtime.budget.limits import MIB

LARGEST_REPLY: Final = 2 * MIB

Text = Annotated[str, Field(min_length=1)]


class Section(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", hide_input_in_errors=True)


class Document(Section):
    upstreams: dict[str, dict[str, Any]] = {}
    mcp_servers: dict[str, Any] = Field({}, alias="mcpServers")
    credentials: dict[str, "Credential"] = {}
    max_calls_per_run: PositiveInt = 50


class Credential(Section):
    source: Literal["env", "file", "literal"]
    var: Text | None = None
    path: Text | None = None
    value: Text | None = Field(None, repr=False)
    scheme_hint: str | None = None
    """ptc_runner's files can have it. It changes nothing."""


class Auth(Section):
    scheme: Literal["bearer", "basic", "custom_header", "api_key"]
    binding: Text
    header: Text | None = None


class Override(Section):
    name: Text | None = None
    description: str | None = None
    default_args: dict[str, Any] | None = None


class ToolEffects(Section):
    effect: Literal["read", "write"] | None = None
    idempotent: bool | None = None
    approve: Literal[True, False, "writes", "destructive"] | None = None


class Effects(ToolEffects):
    tools: dict[str, ToolEffects] = {}


class Server(Section):
    description: str = ""
    effects: Effects | None = None
    handshake_timeout_ms: PositiveInt = 10_000
    request_timeout_ms: PositiveInt = 30_000
    max_response_bytes: PositiveInt = LARGEST_REPLY
    schema_max_bytes: PositiveInt = LARGEST_REPLY


class Unusable(Server):
    """An entry of a client's file that has a mistake, or needs what ptcc lacks."""

    problem: str


class Mcp(Server):
    allowed_tools: list[Text] | None = Field(
        None, validation_alias=AliasChoices("allowed_tools", "allowedTools")
    )


class Stdio(Mcp):
    command: Text
    args: list[str] = Field([], repr=False)
    env: dict[str, str] = Field({}, repr=False)
    cd: Text | None = Field(None, validation_alias=AliasChoices("cd", "cwd"))


class Http(Server):
    auth: list[Auth] = []
    headers: dict[str, str] = Field(
        {}, validation_alias=AliasChoices("static_headers", "headers"), repr=False
    )
    """Once the configuration is loaded, these include the ones that `auth` stands for."""
    connect_timeout_ms: PositiveInt = 5_000
    allow_insecure_http: bool = False
    allow_insecure_auth: bool = False


class OAuth(Section):
    grant: Literal["authorization_code", "client_credentials"] = "authorization_code"
    issuer: Text | None = None
    client_id: Text | None = Field(None, validation_alias=AliasChoices("client_id", "clientId"))
    client_secret: Text | None = Field(
        None, validation_alias=AliasChoices("client_secret", "clientSecret"), repr=False
    )
    scopes: list[Text] | None = None
    redirect_uri: Text | None = None
    token_folder: Text | None = None
    token_key: Text | None = Field(None, repr=False)


class McpHttp(Http, Mcp):
    url: Text = Field(repr=False)
    oauth: OAuth | None = None


class OpenApi(Http):
    url: Text = Field(alias="base_url", repr=False)
    schema_file: Text | None = None
    schema_url: Text | None = Field(None, repr=False)
    include_operations: list[Text] = Field(min_length=1)
    include_writes: bool = False
    """Whether a pattern in `include_operations` takes in writes."""
    server_urls: dict[str, Text] = Field({}, repr=False)
    schema_max_bytes: PositiveInt = 32 * MIB
    operation_overrides: dict[str, Override] = {}


Entry = Stdio | McpHttp | OpenApi | Unusable
