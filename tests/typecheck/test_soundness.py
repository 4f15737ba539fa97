"""On generated programs, most of them ill-typed: an error is certain, and a value is within its type."""

import os
import random
import re
from itertools import chain

import pytest

import ptcc
from membership import is_within
from ptc_runtime.effects.tools import Toolbox
from ptc_runtime.signatures.contract import Contract
from ptc_runtime.values import Function
from ptcc.compiler.expand import expand
from ptcc.compiler.syntax.reader import read
from ptcc.compiler.typecheck.checker import Checker

PROGRAMS = 8 * int(os.environ.get("PTCC_TEST_TRIES", "12"))
SEED = int(os.environ.get("PTCC_TEST_SEED", "0"))

ROW = "{id :int, unit_price :float?, tags [:string]}"
SIGNATURE = f"(n :int, s :string?, rows [{ROW}], ...) -> :any"
ROWS = [{"id": 1, "tags": ["a"], "a": "extra"}, {"id": 2, "unit_price": 1.5, "tags": []}]
CONTEXTS = [
    {"n": 1, "s": "text", "rows": ROWS, "x": {"a": 1, "a_b": "u"}, "flag": True},
    {"n": 0, "rows": ROWS[::-1], "x": [1, "b"], "flag": False},
]
TOOLS = {"find": ptcc.Tool(lambda id, note=None: ROWS[id % 2], f"(id :int, note :string?) -> {ROW}")}
UNTYPED_RESULTS = {"find": ptcc.Tool(lambda id, note=None: ROWS[id % 2], "(id :int, note :string?) -> :map")}

ATOMS = """
nil true false 0 1 2 1.5 "a" "7" :a [] {} [1,2] ["a"] {:a,1} {:a_b,"u"}
data/n data/s data/rows data/x data/flag
"""
KEYS = """:a :a :b :a-b :a_b "a" "a-b" :id :unit-price :unit_price :tags 0"""
FUNCTIONS = "inc + str count first identity vector conj nil? some? number? string? trim :a :id :unit-price"
# E is an expression, F a function and K a key. V binds a name, which what follows the next `]` can use.
FORMS = """
(inc E)|(+ E E)|(* E E)|(str E)|(count E)|(trim E)|(first E)|(last E)|(nth E 1)|(seq E)|(empty? E)|(= E E)
(< E E)|[E E]|[E]|{K E}|{:a E :b E}|{E E}|(K E)|(K E E)|(get E K)|(get E E E)|(get-in E [K K])|(assoc E K E)
(assoc E E E)|(dissoc E K)|(merge E E)|(select-keys E [K K])|(update E K F)|(assoc-in E [K K] E)
(update-in E [K K] F)|(keys E)|(vals E)|(conj E E)|(into E E)|(into {} E)|(into [] (map F) E)|(concat E E)
(set E)|(max E E)|(sum E)|(F E)|(F E E)|(map F E)|(filter F E)|(remove F E)|(keep F E)|(mapcat F E)|(some F E)
(group-by F E)|(sort-by F E)|(max-by F E)|(map F data/rows)|(filter F data/rows)|(map F (filter F [E E]))
(map F (remove F data/rows))|(apply F E)|(apply F [E E])|(reduce F E)|(reduce F E E)
(reduce (fn [V V] E) E [E E])|(reduce (fn [V V] (if E (reduced E) E)) E data/rows)
(reduce-kv (fn [V V V] E) E E)|(if E E E)|(if data/flag E E)|(when E E)|(and E E)|(or E E)|(if-let [V E] E E)
(let [V E] E)|(let [V E] E)|(let [V E] (if (F W) E E))|(let [V E] (if (K W) E E))
(let [V (if data/flag E E)] (if W E E))|(let [V (first data/rows) V W] (if (K W) E E))
(let [V E V (K W)] (if (F W) E E))|(flatten E)|(apply concat E)
(let [V (first data/rows)] (cond-> W (K W) (update K F)))|(let [V E] (if (every? F W) E E))
(let [V E] (if (contains? W K) E E))|(let [V (first data/rows)] E)|(let [[V V] E] E)|(let [{V K} E] E)
(let [V E] (when-not (F W) (fail 0)) E)|(some-> E K F)|(let [V F] [(W E) (W E)])
(let [V F] (try (W E) (catch Exception _ E)))|(let [V F] ((:f {:f W}) E))|(case E 1 E :a E E)
(for [V E :when E] E)|(loop [V E i 0] (if (< i 3) (recur E (inc i)) E))|(try E (catch Exception _ E))
(try E (finally E))|(do (when E (return E)) E)|(do (def g E) E)|(do E g)|(h E)|(tool/find {:id E})
(tool/find {K E :id 1})|(if E (oops) E)|((fn f [V i] (if (< i 2) (f E (inc i)) E)) E 0)
(let [V (map F (repeat E))] (try (first W) (catch Exception _ E)))
"""
FUNCTION_FORMS = """
(fn [V] E)|(fn [V] E)|(fn [V] E)|(fn [V V] E)|(fn [& V] E)|(fn ([V] E) ([V V] E))|(comp F F)|(partial F E)
(juxt F F)|(fnil F E)|(complement F)|(constantly E)|(memoize F)|(if data/flag F F)|(fn [V] (F (K W)))
(fn [V] (and (K W) E))
"""
TOP = ["E", "E", "(def g E) E", "(def g E) (defn h [V] E) [(h E) E]", "(defn h [V] E) (def g E) (map h E)"]


@pytest.fixture(autouse=True)
def without_suggestions(monkeypatch):
    """Searching the builtins for a name like each undefined one would take half of the time."""
    monkeypatch.setattr("ptcc.compiler.expand.names.did_you_mean", lambda *_: None)


def generate(chance, template, names=(), depth=3):
    """W is the name that was bound last."""
    names, waiting = list(names), []

    def fill(hole):
        match hole[0]:
            case "]":
                names.extend(waiting)
                return "]"
            case "V":
                waiting.append(f"v{chance.randrange(10**6)}")
                return waiting[-1]
            case "W":
                return waiting[-1]
            case "K":
                return chance.choice(KEYS.split())
        leaves, forms = (ATOMS, FORMS) if hole[0] == "E" else (FUNCTIONS, FUNCTION_FORMS)
        if depth and chance.random() < 0.6:
            return generate(chance, chance.choice(re.split(r"[|\n]", forms.strip())), names, depth - 1)
        return chance.choice(names if names and hole[0] == "E" and chance.random() < 0.6 else leaves.split())

    return re.sub(r"\b[EFKVW]\b|\](?= [E(\[]|\)$)", fill, template)


def programs(seed):
    chance = random.Random(seed)
    for _ in range(PROGRAMS):
        yield generate(chance, chance.choice(TOP))


CALLBACK = re.compile(
    r"(\((map|filter|remove|keep|mapcat|some|group-by|sort-by|max-by|reduce|reduce-kv|apply)) $"
)


def watched(source, found):
    """`source`, made to print when the faulty expression starts and when it gives a value."""
    start, end = found.column - 1, found.end_column - 1
    before, faulty, after = source[:start], source[start:end], source[end:]
    watch = '(let [_ (println "began") value {}] (println "survived") value)'
    # A function that a builtin calls is faulty when it is called, and not when it is named.
    if CALLBACK.search(before) or is_updater(source, start):
        faulty = f"(let [faulty {faulty}] (fn [& args] {watch.format('(apply faulty args)')}))"
        return before + faulty + after
    return before + watch.format(faulty) + after


def is_updater(source, start):
    pending = read(source)
    while pending:
        items = getattr(pending.pop(), "items", [])
        updates = len(items) == 4 and getattr(items[0], "name", "") in ("update", "update-in")
        if updates and items[3].at.column == start + 1:
            return True
        pending += items
    return False


def test_an_expression_with_an_error_always_fails(run_unchecked):
    reached = 0
    for source in programs(SEED):
        for found in ptcc.check(source, SIGNATURE, TOOLS):
            if found.code == "duplicate_key":  # a fault of the text, which watching the key would hide
                continue
            if found.severity == "error" and not re.search(r"some->|\(for |\(let \[\[", source):
                for context in CONTEXTS:
                    step = run_unchecked(watched(source, found), context=context, tools=TOOLS, optimize=False)
                    assert "survived" not in step.prints, f"{source}\n{found}"
                    reached += "began" in step.prints
    assert reached > PROGRAMS / 4


def test_a_program_that_runs_unchecked_is_never_refused(run_unchecked):
    """An undefined name is refused wherever it is, and a declared list is taken to have items."""
    ran = 0
    for source in chain(*[programs(SEED + offset) for offset in (2, 3, 4)]):
        found = ptcc.check(source, "(n :int, s :string?, ...) -> :any", UNTYPED_RESULTS)
        errors = [each for each in found if each.severity == "error" and each.code != "unbound_var"]
        if errors:
            for context in CONTEXTS:
                step = run_unchecked(source, context=context, tools=UNTYPED_RESULTS, optimize=False)
                assert not step.ok, f"{source}\n{errors[0]}"
                ran += 1
    assert ran > PROGRAMS


def test_a_value_is_within_its_inferred_type(run_unchecked):
    verdicts = []
    for source in programs(SEED + 1):
        checker = Checker(expand(read(source), ())[0], Contract.of(SIGNATURE), Toolbox(TOOLS))
        inferred = checker.run()
        if checker.definitions.is_invalidated:
            continue
        judge = Function(lambda value, inferred=inferred: verdicts.append(is_within(value, inferred)))
        for context in CONTEXTS:
            run_unchecked(
                f"(data/judge (do {source}))", context=context | {"judge": judge}, tools=TOOLS, optimize=False
            )
            assert all(verdicts[-1:]), source
    assert len(verdicts) > PROGRAMS / 4
