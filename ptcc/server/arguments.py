"""The server's tools. A class's docstring and fields are what a client is shown."""

from typing import Annotated, Any, ClassVar

from pydantic import BaseModel, ConfigDict, Field

Program = Annotated[str, Field(description="PTC-Lisp source.")]
Inputs = Annotated[dict[str, Any] | None, Field(description="Each key is an input, read as data/KEY.")]
OutputSchema = Annotated[
    dict[str, Any] | None,
    Field(description="A JSON Schema whose types and required fields the result must have."),
]
SessionId = Annotated[str, Field(description="As lisp_session_start gave it.")]


class Arguments(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid")

    tool: ClassVar[str]
    runs_code: ClassVar[bool] = False
    read_only: ClassVar[bool] = False


class Eval(Arguments):
    tool, runs_code = "lisp_eval", True

    program: Program
    context: Inputs = None
    output_schema: OutputSchema = None


class CheckArguments(Arguments):
    """Finds the errors in a program for lisp_eval, wrong tool arguments included, and runs nothing."""

    tool, read_only = "lisp_check", True

    program: Program
    output_schema: OutputSchema = None


class SessionStart(Arguments):
    """Starts a REPL session, in which definitions last from one program to the next. Gives its session_id."""

    tool = "lisp_session_start"

    title: str = Field("", max_length=100)


class SessionEval(Arguments):
    """As lisp_eval, but what `def` and `defn` define is kept in the session, and *1, *2 and *3 are the last
    results. A program that fails changes no definition."""

    tool, runs_code = "lisp_session_eval", True

    session_id: SessionId
    program: Program
    context: Inputs = None


class SessionInspect(Arguments):
    """Shows a session's definitions and last results, each cut short, and its use of memory."""

    tool, read_only = "lisp_session_inspect", True

    session_id: SessionId


class SessionList(Arguments):
    """Lists the open sessions that this connection started, and those of session_ids that are still open."""

    tool, read_only = "lisp_session_list", True

    session_ids: list[str] = Field([], description="Needed over HTTP where requests share no MCP session.")


class SessionClose(Arguments):
    """Ends a session, and frees what it holds."""

    tool = "lisp_session_close"

    session_id: SessionId
