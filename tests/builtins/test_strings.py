from enum import Enum

import pytest

import ptcc
from support import check_failure, check_value

FAMILY = "👨‍👩‍👧"
ACCENTED = "e\u0301"
TEXTS = {"family": f"a{FAMILY}b{FAMILY}", "accented": f"caf{ACCENTED}!", "crlf": "x\r\ny"}


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (
            '[(upper-case "straße") (str/lower-case "ÅSA") (str/capitalize "mIXED case")]',
            ["STRASSE", "åsa", "Mixed case"],
        ),
        ('[(upper-case :tag) (lower-case 1.5e10) (str/capitalize "")]', [":TAG", "1.5e10", ""]),
        (
            r'[(trim "\t\u2003 x \n") (triml " x ") (trimr " x ") (trim "\u00a0x")]',
            ["x", "x ", " x", "\xa0x"],
        ),
        (r'(trim-newline " x \r\n\n")', " x "),
        (r'(map blank? [nil "" " \t" "." "\u00a0"])', [True, True, True, False, False]),
        (
            '[(includes? "lantern" "ant") (starts-with? 2048 "20") (ends-with? "fog" "o")]',
            [True, True, False],
        ),
        ('[(index-of "banana" "an") (index-of "banana" "an" 2) (index-of "banana" "an" -4)]', [1, 3, 1]),
        ('[(index-of "fig" "z") (index-of "fig" "" 99999999999999999999)]', [None, 3]),
        ('(map #(last-index-of "banana" "an" %) [9 2 0 -1])', [3, 1, None, None]),
        (
            '(let [w "abcdefghijklmnopqrst" s (str "-" w w)] [(last-index-of s w) (last-index-of s w 20)])',
            [21, 1],
        ),
        ('[(subs "planet" 2) (subs "planet" 1 4) (subs "planet" 1 (/ 6 2))]', ["anet", "lan", "la"]),
        (
            '[(subs "planet" -2) (subs "planet" 4 2) (subs "planet" 2 -1) (subs "planet" 4 40)]',
            ["", "", "", "et"],
        ),
        (
            '[(join [1 nil :k "s"]) (join 0 [1 2]) (join "-" "abc") (join "," nil)]',
            ["1:ks", "102", "a-b-c", ""],
        ),
        ('[(join " " #{3 1 2}) (join ";" {:b 2 :a 1})]', ["1 2 3", "[:a 1];[:b 2]"]),
        (
            '(map #(split ";p;;q;;" #";" %) [0 2 -1])',
            [["", "p", "", "q"], ["", "p;;q;;"], ["", "p", "", "q", "", ""]],
        ),
        (
            '[(split "" #";") (split ";;" #";") (split "p|q|" "|") (split "pq" "")]',
            [[""], [], ["p", "q"], ["p", "q"]],
        ),
        (r'(split-lines "one\r\n\ntwo\rstill\n\n")', ["one", "", "two\rstill"]),
        (
            '[(replace "1.2.3" "." "$") (replace-first "1.2.3" "." "") (replace "ab" "" "-")]',
            ["1$2$3", "12.3", "-a-b-"],
        ),
        ("[(replace {1 :one nil 0} [1 nil true]) (replace [:x :y] [1 5])]", [["one", 0, True], ["y", 5]]),
        ("[(into [] (replace {1 0}) [1 2]) (take 2 (replace {0 :z} (range)))]", [[0, 2], ["z", 1]]),
        (r'(str/escape "<b>" {\< "&lt;" \> 7})', "&lt;b7"),
        ('[(str/reverse "drawer") (reverse "ab")]', ["reward", ["b", "a"]]),
    ],
)
def test_values(source, expected):
    check_value(source, expected)


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("[(subs data/family 1 2) (subs data/family 2) (subs data/family 9)]", [FAMILY, f"b{FAMILY}", ""]),
        ("[(subs data/accented 0 4) (subs data/crlf 1 2)]", [f"caf{ACCENTED}", "\r"]),
        ('[(index-of data/family "b") (index-of data/accented "!" 4) (index-of data/crlf "y")]', [2, 4, 3]),
        ("(let [f (subs data/family 1 2)] (map #(last-index-of data/family f %) [3 2]))", [3, 1]),
        ("(str/reverse data/accented)", f"!{ACCENTED}fac"),
        ("[(.length data/family) (.charAt data/accented 3)]", [4, ACCENTED]),
        ('(format "%6s|%.4s" data/accented data/accented)', f" caf{ACCENTED}!|caf{ACCENTED}"),
    ],
)
def test_indexes_count_graphemes(source, expected):
    check_value(source, expected, context=TEXTS)


def test_arguments_need_not_be_native():
    colour = Enum("Colour", {"RED": " red "}).RED
    context = {"colour": colour, "pair": (colour, 1)}
    check_value('[(trim data/colour) (join "|" data/pair)]', ["red", " red |1"], context=context)
    check_value('(subs (upper-case (reduce str (repeat 5000 "ab"))) 9997)', "BAB")


@pytest.mark.parametrize(
    ("source", "mentions"),
    [
        ("(upper-case nil)", "expected a string"),
        ("(trim :k)", "expected a string"),
        ('(includes? ["a"] "a")', "expected a string"),
        ('(starts-with? "a" :a)', "expected a string"),
        ('(split "a, b" ", ")', "as a regex"),
        ('(replace "abc" "b")', "match replacement"),
        ('(replace "abc" "b" 1)', "expected a string"),
        ('(subs "abc" ##NaN)', "finite"),
    ],
)
def test_wrong_arguments(source, mentions):
    check_failure(source, "type_error", mentions)


@pytest.mark.parametrize(
    "source",
    [
        '(let [s (.repeat "x" 100000)] (replace s "x" s))',
        '(let [s (.repeat "x" 100000)] (join s (range 100000)))',
        '(let [s (.repeat "x" 100000)] (str/escape s {"x" s}))',
        '(split (.repeat "ab," 1000000) #",")',
        '(.repeat "x" 1e18)',
    ],
)
def test_size_is_checked_before_allocating(source):
    check_failure(source, "memory_exceeded", limits=ptcc.Limits(max_memory=2**23))
