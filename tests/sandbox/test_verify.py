"""Code objects that never met the policy, each of which breaks one rule of the bytecode check."""

import dis
import textwrap

import pytest
from bytecode import Bytecode, Instr, Label, TryBegin, TryEnd

import ptcc
from ptcc.compiler.instructions import Instructions
from ptcc.compiler.policy import UnsafeCode
from ptcc.compiler.verify import verify

BEAT = "if next(BEAT) and strained(): return on_new_stack(f)\n"
UNMETERED = "has a loop that does not pass the meter"
NO_BEAT = "does not open by passing the meter"
PADDING = "x = [x, len(x)]\n" * 100  # jumps over this need EXTENDED_ARG


def function(body, header="program(x)"):
    return f"def {header}:\n{textwrap.indent(body, ' ')}"


def block(header, body):
    return f"{header}:\n{textwrap.indent(body, ' ')}"


SOUND = [
    function("for y in each(x, 0): len(y)"),
    function("for y in spin(8):\n for z in each(y, x):\n  if z: continue\n  if y: break"),
    function("for y in each(x, 0):\n try: y = field(y, 1)\n except TypeError: y = x.get(1)\n len(y)"),
    function("try: x = field(x, 1)\nexcept TypeError: x = 1\n" + PADDING),
    function(block("for y in spin(0)", PADDING)),
    function("for y in each(x, 0):\n if type(z := y.get(1)) is int and (x := z): len(x)"),
    function("for y in spin(0):\n for z in y if type(y) is list and len(y) <= 8 else each(y, 0): len(z)"),
    function("for c in each_chunk(x, 0):\n for y in c: len(y)"),
    function("for c in spin_chunks(0):\n try:\n  for y in c: x[y]\n except KeyError: c = x"),
    function(BEAT + "return f(x)", "f(x)"),
    function("return x + 1", "calls_nothing(x)"),
    function(function(BEAT + "return x()", "f()") + "\nreturn f", "make_f(x)"),
]

UNSOUND = [
    (function("while True: pass"), UNMETERED),
    (function("while x: x = len(x)"), UNMETERED),
    (function(block("while x", PADDING)), UNMETERED),
    ("while True: pass", UNMETERED),
    (function("for y in x: pass"), UNMETERED),
    (function("for y in list(x): pass"), UNMETERED),
    (function("for y in list(each(x)): pass"), UNMETERED),
    (function("for y in list(each): pass"), UNMETERED),
    (function("for y in x(each, x): pass"), UNMETERED),
    (function("for y in each(x)(x): pass"), UNMETERED),
    (function("for y in x or each(x): pass"), UNMETERED),
    (function("for y in x if x else each(x): pass"), UNMETERED),
    (function("for y in x if x or len(x) <= 8 else each(x): pass"), UNMETERED),
    (function("for y in x if len(x) <= 8 else list(x): pass"), UNMETERED),
    (function("for y in (list if x else each)(x): pass"), UNMETERED),
    (function("for y in each(1): pass", "program(each)"), UNMETERED),
    (function("if each := list:\n for y in each(x): pass"), UNMETERED),
    (function("for y in (z := x)(each): pass"), UNMETERED),
    (function("for c in each(x, 0):\n for y in c: pass"), UNMETERED),
    (function("for c in each_chunk(x, 0):\n for y in x: pass"), UNMETERED),
    (function("for c in each_chunk(x, 0):\n c = x\n for y in c: pass"), UNMETERED),
    (function("for c in each_chunk(x, 0):\n for y in x or c: pass"), UNMETERED),
    (function("for c in each_chunk(x, 0):\n for y in x and c: pass"), UNMETERED),
    (function("for c in each_chunk(x, 0):\n for y in c:\n  for z in y: pass"), UNMETERED),
    (function("for c in x if len(x) <= 8 else each_chunk(x, 0):\n for y in c: pass"), UNMETERED),
    (function("while x:\n for y in each(x): pass"), UNMETERED),
    (function("for y in spin():\n while x: pass"), UNMETERED),
    (function("while True:\n try: return len(x)\n except TypeError: pass"), UNMETERED),
    (function("try: len(x)\nexcept TypeError:\n while x: pass"), UNMETERED),
    (function("return [y for y in x]"), UNMETERED),
    (function("return f(x)", "f(x)"), NO_BEAT),
    (function("return f(*x)", "f(*x)"), NO_BEAT),
    (function("if x: f(x)\n" + BEAT, "f(x)"), NO_BEAT),
    (function("if next(x) and strained(): pass\nf(x)", "f(x)"), NO_BEAT),
    (function("if not next(BEAT) and strained(): pass\nf(x)", "f(x)"), NO_BEAT),
    (function(BEAT + "f(x)", "f(x, strained)"), NO_BEAT),
    (function("return lambda: x(x)"), NO_BEAT),
    (function(function("x(x)") + "\nreturn program", "make(x)"), NO_BEAT),
    (function("program(x)"), "LOAD_GLOBAL program"),
    (function("return open"), "LOAD_GLOBAL open"),
    ("x = __builtins__", "LOAD_NAME __builtins__"),
    ("_x = 1", "STORE_NAME _x"),
    ("each = list", "rebinds the granted name each"),
    (function("global spin; spin = x"), "STORE_GLOBAL spin"),
    ("x = 1; del x", "DELETE_NAME x"),
    (function("import os"), "IMPORT_NAME os"),
    (function("return x.__class__"), "LOAD_ATTR __class__"),
    (function("return x.format(1)"), "LOAD_(ATTR|METHOD) format"),
    (function("x.get = 1"), "STORE_ATTR get"),
    (function("match x:\n case dict(__class__=y): return y"), "MATCH_CLASS"),
    (function("with x: pass"), "BEFORE_WITH|LOAD_SPECIAL"),
    (function("class C: pass"), "LOAD_BUILD_CLASS"),
    (function("yield x"), "is a generator"),
    ("async " + function("pass"), "a coroutine"),
    (function("pass", "f(**x)"), "takes keyword arguments"),
]


def short(value):
    return value[:70]


@pytest.mark.parametrize("text", SOUND, ids=short)
def test_metered_code_passes(text):
    assert verify(compile(text, "", "exec")) is None


@pytest.mark.parametrize(("text", "complaint"), UNSOUND, ids=short)
def test_code_that_breaks_a_rule_is_refused(text, complaint):
    with pytest.raises(UnsafeCode, match=complaint):
        verify(compile(text, "", "exec"))


@pytest.mark.parametrize("text", SOUND + [text for text, _ in UNSOUND], ids=short)
def test_code_is_decoded_as_dis_decodes_it(text):
    module = compile(text, "", "exec")
    for code in [module, *(each for each in module.co_consts if type(each) is type(module))]:
        ours, theirs = Instructions(code), dis.Bytecode(code)
        kept = [each for each in theirs if each.opcode in ours.ops]
        assert list(ours.ops) == [each.opcode for each in kept]
        assert set(ours.named) == {
            (each.opcode, each.argval) for each in theirs if each.opcode in dis.hasname
        }

        def index(offset, kept=kept):
            return sum(each.offset < offset for each in kept)

        jumps, handlers = ours.branches()
        assert jumps == {
            index(each.offset): index(each.argval) for each in theirs if each.opcode in dis.hasjrel
        }
        assert handlers == [
            (index(entry.start), max(index(entry.start), index(entry.end) - 1), index(entry.target))
            for entry in theirs.exception_entries
        ]


def test_a_name_is_found_among_hundreds():
    names = "".join(f"x{number} = 1\n" for number in range(300))
    with pytest.raises(UnsafeCode, match="LOAD_NAME open"):
        verify(compile(names + "open", "", "exec"))


def test_a_jump_to_itself_is_a_loop():
    code = Bytecode([again := Label(), Instr("JUMP_BACKWARD", again)]).to_code()
    with pytest.raises(UnsafeCode, match=UNMETERED):
        verify(code)


def test_a_handler_that_leads_back_to_its_fault_is_a_loop():
    again = Label()
    attempt = TryBegin(again, push_lasti=False, stack_depth=0)
    instructions = [Instr("LOAD_CONST", None), again, attempt, Instr("RAISE_VARARGS", 1), TryEnd(attempt)]
    with pytest.raises(UnsafeCode, match=UNMETERED):
        verify(Bytecode(instructions).to_code(stacksize=2, compute_exception_stack_depths=False))


def test_a_compiler_that_forgot_the_meter_runs_nothing(monkeypatch):
    from ptcc.compiler.lower.py import Py

    call = Py.call
    monkeypatch.setattr(
        Py, "call", lambda py, name, *rest: call(py, "list" if name == "spin_chunks" else name, *rest)
    )
    step = ptcc.run('(println "never printed") (loop [] (recur))')
    assert (step.fail.reason, step.prints) == ("internal_error", [])
    assert UNMETERED in str(step.fail.details["exception"])
