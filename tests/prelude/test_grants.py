import pytest

import ptcc
from ptc_runtime.effects.tools import Toolbox
from ptc_runtime.effects.upstreams import NameIndex, ToolRouter
from ptc_runtime.errors import Fault
from ptcc import AttachContext, Prelude, Tool

PROCESS = ptcc.Limits(isolation="process", timeout=30)
NEEDS_USER = "(ns a) (defn pure [] 1) (defn f [] (tool/get-user))"


def one():
    return 1


GRANTS = [
    ({"get-user": one}, True),
    ({"get_user": one}, True),
    ([("get-user", one)], True),
    ({"get-user": Tool(one, private=True)}, True),
    ({"Get-User": one}, False),
    ({"get-user": "() -> :int"}, False),
    ({}, False),
    (None, False),
]


@pytest.mark.parametrize(("tools", "granted"), GRANTS)
def test_attaching_and_calling_agree(tools, granted):
    context = AttachContext(tools=tools)
    assert context.grants_tool("get-user") is granted
    assert (Prelude.compile(NEEDS_USER).check(context) is None) is granted
    for step in (
        ptcc.run("(a/f)", None, tools, prelude=NEEDS_USER),
        ptcc.compile("(a/f)", prelude=NEEDS_USER).run({}, tools),
    ):
        assert (step.value or step.fail.reason) == (1 if granted else "prelude_attach_failed")


@pytest.mark.parametrize("key", [b"x", 1, None, ("x",)])
def test_a_key_that_is_not_a_string_grants_nothing(key):
    for context in (AttachContext(tools={key: one, "y": one}), AttachContext(tools=[(key, one), ("y", one)])):
        assert [context.grants_tool(name) for name in ("x", str(key), key, "y")] == [
            False,
            False,
            False,
            True,
        ]


def test_misuse_raises():
    for misuse in (
        lambda: AttachContext(tools="x"),
        lambda: AttachContext("x"),
        lambda: Prelude.compile([]).check({}),
        lambda: Prelude(NEEDS_USER),
    ):
        with pytest.raises(TypeError, match="must be"):
            misuse()


def test_a_miss_names_the_export_and_comes_before_any_code():
    step = ptcc.run(
        "(println 1) (tool/get-users) (a/pure)", tools={"get-users": one}, memory={"x": 1}, prelude=NEEDS_USER
    )
    assert (step.fail.reason, step.prints, step.tool_calls, dict(step.memory)) == (
        "prelude_attach_failed",
        [],
        [],
        {"x": 1},
    )
    assert "the export `a/f` requires `tool:get-user`" in step.fail.message
    assert step.fail.details == {
        "export": "a/f",
        "requirement": "tool:get-user",
        "hint": "did you mean `get-users`?",
    }


def test_a_miss_is_found_when_compiling_if_tools_are_given():
    with pytest.raises(ptcc.CompileError, match=r"prelude_attach_failed.*`a/f` requires `tool:get-user`"):
        ptcc.compile("1", tools={}, prelude=NEEDS_USER)
    assert [found.code for found in ptcc.check("1", tools={}, prelude=NEEDS_USER)] == [
        "prelude_attach_failed"
    ]
    program = ptcc.compile("1", tools={"get-user": "() -> :int"}, prelude=NEEDS_USER)
    assert (program.run({}).ok, program.run({}, {"get-user": one}).ok) == (False, True)


@pytest.mark.parametrize("requirement", ["tool:", "get-user", "upstream:s", "upstream:/t", "file:a/b"])
def test_a_requirement_of_no_known_shape_is_never_met(requirement):
    prelude = Prelude.compile(f'(ns a) (defn f {{:requires ["{requirement}"]}} [] 1)')
    assert prelude.check(AttachContext(tools={"get-user": one})).details["requirement"] == requirement


def test_a_context_grants_the_tools_that_it_shows():
    context = AttachContext(tools={"x": one})
    context.tools["y"] = context.tools.pop("x")
    assert (context.grants_tool("x"), context.grants_tool("y")) == (False, True)


class Servers:
    """A runtime with the tool `crm/find`, and a server `down` whose tools are not known."""

    class Call(ToolRouter):
        def index(self):
            crm = NameIndex({"find": Tool(":any")}, "tool", "`crm`")
            return NameIndex({"crm": crm, "down": None}, "upstream server", "this run")

        def find(self, server, tool):
            if server != "down" and (server, tool) != ("crm", "find"):
                raise Fault("unknown_tool", f"there is no upstream tool `{server}/{tool}`")

    def _toolbox(self):
        call = self.Call(lambda server, tool: {"ok": True, "value": f"{server}/{tool}"})
        find = Tool(one, description="Finds customers.")
        return Toolbox({"call": call, "servers": lambda: [{"name": "crm"}], "crm/find_one": find})


def calling(server, tool):
    return f'(ns a) (defn f [] (:value (tool/call {{:server "{server}" :tool "{tool}"}})))'


@pytest.mark.parametrize(("server", "tool"), [("crm", "find"), ("down", "any/thing")])
def test_a_runtime_grants_its_tools(server, tool):
    options = {"prelude": calling(server, tool), "runtime": Servers()}
    steps = [
        ptcc.run("(a/f)", **options),
        ptcc.compile("(a/f)", **options).run({}),
        ptcc.compile("(a/f)", prelude=options["prelude"]).run({}, runtime=Servers()),
        ptcc.Session(**options).eval("(a/f)"),
    ]
    assert [step.unwrap() for step in steps] == [f"{server}/{tool}"] * 4


def test_a_runtime_grants_no_other():
    prelude = Prelude.compile(calling("crm", "drop"))
    assert prelude.check(AttachContext(Servers())).details == {
        "export": "a/f",
        "requirement": "upstream:crm/drop",
    }
    assert ptcc.run("1", prelude=prelude, runtime=Servers()).fail.reason == "prelude_attach_failed"
    assert ptcc.check("1", prelude=prelude, runtime=Servers())[0].code == "prelude_attach_failed"


def test_with_no_runtime_a_tool_named_call_can_stand_in():
    prelude = calling("crm", "find")
    assert ptcc.run("(a/f)", tools={"call": lambda **_: {"value": 1}}, prelude=prelude).value == 1
    step = ptcc.run("(tool/t) (a/f)", tools={"t": one}, prelude=prelude)
    assert (step.fail.reason, step.tool_calls) == ("unknown_tool", [])


def test_the_tools_of_a_runtime_can_be_discovered():
    source = '[(dir crm) (dir tool) (:ref (meta crm/find-one)) (first (apropos "customers")) (tool/servers)]'
    assert ptcc.run(source, runtime=Servers()).unwrap() == [
        ["find_one - Finds customers."], ["call", "servers"], "crm/find_one",
        "upstream: crm/find_one - Finds customers.", [{"name": "crm"}],
    ]  # fmt: skip


VAULT = """(ns vault)
(defn size [] (count (tool/secret)))
(defn sizes [] (map (comp count tool/secret) [{}]))
(defn apply-to [f] (f))
(defn send [x] (tool/secret {:x x}) nil)"""


@pytest.fixture
def secrets():
    return {"secret": Tool(lambda **_: "key", cache=True, private=True), "open": one}


@pytest.mark.parametrize("limits", [None, PROCESS])
def test_the_prelude_calls_a_private_tool(secrets, limits):
    step = ptcc.run(
        "[(vault/size) (vault/sizes) (pcalls vault/size)]", None, secrets, prelude=VAULT, limits=limits
    )
    assert step.unwrap() == [3, [3], [3]]


@pytest.mark.parametrize("limits", [None, PROCESS])
@pytest.mark.parametrize(
    "source",
    [
        "(tool/secret)",
        "(map tool/secret [{}])",
        "(vault/size) (tool/secret)",
        "(vault/apply-to #(tool/secret))",
        "(vault/send (take-while some? (map (fn [_] (tool/secret)) (range))))",
    ],
)
def test_a_program_cannot(secrets, source, limits):
    early = ptcc.run(source, None, secrets, prelude=VAULT, limits=limits)
    late = ptcc.compile(source, prelude=VAULT).run({}, secrets, limits)
    assert (early.fail.reason, early.tool_calls) == ("private_tool_unauthorized", [])
    assert late.fail.reason == "private_tool_unauthorized"


def test_a_remembered_export_cannot_once_the_prelude_is_gone(secrets):
    memory = ptcc.run("(def f vault/size)", None, secrets, prelude=VAULT).memory
    assert ptcc.run("(f)", None, secrets, memory=memory).fail.reason == "private_tool_unauthorized"


@pytest.mark.parametrize("limits", [None, PROCESS])
def test_a_private_tool_is_not_shown(secrets, limits):
    step = ptcc.run('[(dir tool) (meta tool/secret) (apropos "secret")]', None, secrets, limits=limits)
    assert step.unwrap() == [["open"], None, []]
    assert "`secret`" not in ptcc.run("(tool/secrets)", None, secrets).fail.message
