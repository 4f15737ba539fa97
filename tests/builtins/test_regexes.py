import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ptcc
from ptc_runtime.text.regexes import Regex, compile_regex
from support import check_failure, check_value


@pytest.mark.parametrize(
    ("pattern", "text", "expected"),
    [
        (r"\d+", "7 ٣ 42", ["7", "42"]),
        (r"\w+", "naïve", ["na", "ve"]),
        (r"\bcat\b", "cat écat cat_", ["cat"]),
        (r".+", "a\r\nb\u2028c", ["a", "b", "c"]),
        (r"(?s)a.b", "a\nb", ["a\nb"]),
        (r"\w$", "a\nb\r\n", ["b"]),
        (r"(?m)^\w+$", "a\r\nb\n", ["a", "b"]),
        (r"a\Z|b\z", "b a\n", ["a"]),
        (r"b\z", "b\n", None),
        (r"(?i)é|[a-c]", "ÉéB", ["é", "B"]),
        (r"(?iu)é[ö]", "ÉÖ", ["ÉÖ"]),
        (r"(?i)[^a]", "Ab", ["b"]),
        (r"a(?i)b(?-i:c)", "aBc ABc aBC", ["aBc"]),
        ("(?x) a + # many\n \\# ", "aa#", ["aa#"]),
        (r"\Q1+(1\E+", "1+(11", ["1+(11"]),
        (r"\\Q", r"\Q", [r"\Q"]),
        (r"[a-f&&[^cd]]+", "abcdef", ["ab", "ef"]),
        (r"[\w.-]+|[]~|]", "a.b-c]", ["a.b-c", "]"]),
        (r"\p{Alpha}+\p{Punct}", "é! ab$", ["ab$"]),
        (r"[\p{Lu}\d]\P{L}\p{IsGreek}", "É λ", ["É λ"]),
        (r"[[:digit:]]+", "d12", ["12"]),
        (r"\x41\u00e9\0101\x{1F600}\uD83D\uDE00\cI", "AéA😀😀\t", ["AéA😀😀\t"]),
        (r"\h\R", "\xa0\r\n", ["\xa0\r\n"]),
        (r"(?<q>['`]).*?\k<q>", "'a`b'", [["'a`b'", "'"]]),
        (r"(a)\11", "aa1", [["aa1", "a"]]),
        (r"(?<=a|bc)\d(?!\d)", "a1 bc2 c3 a45", ["1", "2"]),
        (r"a++a|(?>b+)b", "aa bb", None),
        (r"(x)|(y)", "y", [["y", None, "y"]]),
        (r"|a", "a", ["", ""]),
        (r"{{(\w+)}}", "{{x}}", [["{{x}}", "x"]]),
    ],
)
def test_java_syntax(pattern, text, expected):
    check_value("(re-seq (re-pattern data/p) data/s)", expected, context={"p": pattern, "s": text})


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ('[(re-find #"o+" "book") (re-find #"z" "book") (re-find #"z*" "book")]', ["oo", None, ""]),
        ('[(re-matches #"a|ab" "ab") (re-matches #"a$" "a\\n")]', ["ab", None]),
        ('[(str #"\\d") (pr-str #"\\d") (= #"a" (re-pattern "a"))]', ["\\d", '#"\\d"', True]),
        (r'(split " a  b " #"\s+")', ["", "a", "b"]),
        ('[(split "a1b2" #"(\\d)") (split "a1b2c" #"\\d" 2)]', [["a", "b"], ["a", "b2c"]]),
        ('[(split "OneTwo" #"(?=[A-Z])") (re-split "-+" "a--b-")]', [["One", "Two"], ["a", "b"]]),
        (r'(replace "k=v" #"(?<key>\w)=(\w)(!)?" "$2$3:${key}$10\\$")', "v:kk0$"),
        ('[(replace "abc" #"b*" "-") (replace-first "a1a2" #"\\d" "")]', ["-a--c-", "aa2"]),
        (r'(replace "a b" #" " (str/re-quote-replacement "\\$1"))', "a\\$1b"),
        (r'[(replace "a1" #"(\w)(\d)" last) (replace "a b" #"\w" {"a" "$1" "b" 2})]', ["1", "$1 2"]),
        (r'(re-find (re-pattern (Pattern/quote "a\\E.")) "a\\E.")', "a\\E."),
        (r'(map #(extract #"(\d)(x)?" "n7" %) [0 1 2 3 -1])', ["7", "7", None, None, None]),
        (r'[(extract-int "n(\\S+)" "n-07") (extract-int "n(\\S+)" "n7x" 1 :none)]', [-7, "none"]),
    ],
)
def test_values(source, expected):
    check_value(source, expected)


@pytest.mark.parametrize(
    ("pattern", "mentions"),
    [
        ("(a", "never closed"),
        ("a)", "closes no group"),
        ("[a", "never closed"),
        ("*a", "nothing to repeat"),
        ("a{3,2}", "{2,5}"),
        ("a{,2}", "{2,5}"),
        ("[z-a]", "range"),
        ("a\\", "ends in the middle"),
        (r"\y", "not supported"),
        (r"\xZZ", "code"),
        (r"\p{Unheard}", "Unheard"),
        (r"\2(a)", "backreference"),
        ("(?R)", "no known kind"),
        ("(?<n>a)(?<n>b)", "used once"),
        ("(?:(?:a{99}){99}){99}", "too large"),
        ("a{1,99999999}", "repeat count"),
        pytest.param("(" * 500, "nested", id="deep"),
        pytest.param("a" * 20_000, "longer than", id="long"),
    ],
)
def test_bad_patterns(pattern, mentions):
    check_failure("(re-pattern data/p)", "runtime_error", mentions, context={"p": pattern})


@pytest.mark.parametrize("template", ["$2", "${nope}", "cost: $", "\\"])
def test_bad_replacements(template):
    check_failure('(replace "a" #"(a)" data/t)', "runtime_error", "re-quote", context={"t": template})


def test_a_replacement_that_is_never_used_may_be_bad():
    check_value('(replace "a" #"b" "$")', "a")


@pytest.mark.parametrize(
    ("pattern", "length"),
    [(r"(a|aa)+\d", 90), (r"a*a*a*a*a*a*\d", 3000), (r"[a-c]+\s", 50_000), (r"\p{L}++\d", 3_000_000)],
)
@pytest.mark.parametrize("limit", ["timeout", "wall_timeout"])
def test_matching_obeys_the_clock(pattern, length, limit):
    context = {"p": pattern, "s": "a" * length}
    check_failure("(re-find data/p data/s)", limit, context=context, limits=ptcc.Limits(**{limit: 0.05}))


@pytest.mark.parametrize(
    "source",
    [
        '(re-matches #"(a|bc)*" data/s)',
        '(re-seq #"(?=(a*))" (subs data/s 0 20000))',
        '(re-seq #"(a)" data/s)',
        '(replace (subs data/s 0 50000) #"a+" (.repeat "$0" 1000))',
    ],
)
def test_matching_obeys_the_memory_limit(source):
    limits = ptcc.Limits(max_memory=2**21)
    check_failure(source, "memory_exceeded", context={"s": "a" * 3_000_000}, limits=limits)


def test_long_text_is_searched_to_its_end():
    context = {"s": "ab " * 50_000 + "x" * 10_000 + "=1"}
    source = r'[(map count (re-find #"\b(\p{L}+)=\d$" data/s)) (count (re-matches #"[\p{L} ]*?=1" data/s))]'
    check_value(source, [[10_002, 10_000], 160_002], context=context)


@pytest.mark.parametrize(
    ("pattern", "least", "most"),
    [
        (r"WARN id=(\w+)", 500, 20_000),
        (r"(\w+)=(\d+);", 120, 300),
        (r"^\S+ \S+ \d+;", 1000, 20_000),
        (r".*a.*b.*c", 1, 40),
        (r"(?=.*a).", 1, 300),
        (r"(?:a|a){16}b", 0, 0),
        (r"(a+)+b", 0, 0),
        (r"(a)\1", 0, 0),
    ],
)
def test_the_quick_limit_follows_the_worst_case(pattern, least, most):
    regex = compile_regex(pattern)
    assert least <= regex.quick_limit <= most
    assert (regex.quick is None) == (most == 0)


def test_a_simple_pattern_does_not_import_the_regex_library():
    script = (
        "import sys; from ptc_runtime.text.regexes import compile_regex;"
        r"assert compile_regex(r'(?i)\bid=(\w+)$').search('ID=7'); assert 'regex' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


atoms = st.sampled_from(["a", "b", ".", r"\w", "[^a]", "(a|ab)", "(b?)", "(?:a b)"])
repeats = st.sampled_from(["", "", "*", "+", "?", "*?", "+?", "{2,}", "{1,40}"])
anchors = st.sampled_from(["^", "$", r"\b", r"\B", "(?=a)", "(?<!b)", "|"])
patterns = st.lists(st.builds(str.__add__, atoms, repeats) | anchors, max_size=4).map("".join)
texts = st.lists(st.sampled_from(["a", "b", " ", "\n", "é", "\u0301", "a" * 33]), max_size=4).map("".join)


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(patterns, texts)
def test_the_engines_agree(pattern, text):
    usual, direct, stepwise = (Regex(pattern) for _ in range(3))
    direct.quick = stepwise.quick = None
    stepwise._direct_limit = 0

    def outcome(regex):
        return [match and tuple(match.regs) for match in (regex.fullmatch(text), *regex.matches(text))]

    assert outcome(usual) == outcome(direct) == outcome(stepwise)
