import pytest

from support import check_failure, check_value


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ('[(.substring "kettle" 2) (.substring "kettle" 6 6) (.charAt "kettle" 5)]', ["ttle", "", "e"]),
        ('[(.indexOf "kettle" "e" 2) (.indexOf "kettle" 116) (.lastIndexOf "kettle" "z")]', [5, 2, -1]),
        ('[(.indexOf [true 1 1] 1) (.lastIndexOf [1 1 true] 1) (.indexOf [:a] "a")]', [1, 1, -1]),
        ('[(.contains "kettle" "tt") (.contains [[1]] [1]) (.contains #{1} 2)]', [True, True, False]),
        ('[(.isEmpty []) (.isEmpty " ") (.isBlank " ") (.size {:a 1})]', [True, False, True, 1]),
        ('(map #(.startsWith "kettle" "t" %) [2 1 -1 70])', [True, False, False, False]),
        (r'[(.trim "\u0000x\u2003") (.strip "\u0000x\u2003")]', ["x\u2003", "\0x"]),
        (
            '[(.equals [1] [1]) (.equalsIgnoreCase "Öl" "öL") (.equalsIgnoreCase "a" nil)]',
            [True, True, False],
        ),
        (
            '[(.replace "a.b" "." "$") (.replaceAll "a.b" "." "-") (.replaceFirst "ab" "(.)" "$1$1")]',
            ["a$b", "---", "aab"],
        ),
        (
            r'[(.split "a, b,c" ",\\s*") (.split "a.b" ".") (.split "a:b:c" ":" 2)]',
            [["a", "b", "c"], [], ["a", "b:c"]],
        ),
        ('[(.matches "abc" "a.") (.matches "abc" "a.*")]', [False, True]),
        (
            '[(.repeat "=-" 2) (.repeat "" 1e30) (.concat "a" "b") (.toCharArray "ab")]',
            ["=-=-", "", "ab", ["a", "b"]],
        ),
        ("[(.toString [1 :a]) (String/valueOf nil) (String/valueOf 2.0)]", ["[1 :a]", "null", "2.0"]),
        (
            '[(String/join "-" ["a" "b"]) (String/join "-" "a" "b") (String/join "-" "ab")]',
            ["a-b", "a-b", "ab"],
        ),
        ('[(String/format "%s=%d" ["n" 1]) (.formatted "%03d" 7)]', ["n=1", "007"]),
        (
            r"(map (juxt Character/isDigit Character/isLetter Character/isUpperCase) [\7 \É])",
            [[True, False, False], [False, True, True]],
        ),
        (
            r"[(Character/isWhitespace \tab) (Character/isLetterOrDigit \_) (Character/toUpperCase \ß)]",
            [True, False, "ß"],
        ),
        (r"[(Character/digit \f 16) (Character/digit \9 8) (Character/getNumericValue \4)]", [15, -1, 4]),
    ],
)
def test_values(source, expected):
    check_value(source, expected)


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ('(.substring "ab" 1 3)', "runtime_error"),
        ('(.charAt "ab" 2)', "runtime_error"),
        ('(.charAt "ab" -1)', "runtime_error"),
        ("(.toUpperCase 1)", "type_error"),
        ("(.toString nil)", "type_error"),
        ("(.isEmpty nil)", "type_error"),
        ('(.repeat "a" -1)', "type_error"),
        ('(Character/isDigit "")', "type_error"),
    ],
)
def test_failures(source, reason):
    check_failure(source, reason)
