import pytest

from support import check_failure, check_value


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("""(map name [:id :user/id 'user/id "a/b" (keyword "/")])""", ["id", "id", "id", "a/b", "/"]),
        ("(map namespace [:id :user/id 'user/id])", [None, "user", "user"]),
        ("[(string? (name :id)) (string? (namespace :user/id))]", [True, True]),
        ("""(pr-str (keyword "k") (keyword 'k) (keyword "n" "k") (keyword nil "k"))""", ":k :k :n/k :k"),
        ("[(keyword 7) (keyword nil)]", [None, None]),
        ("""[(= 'k (symbol "k") (symbol :k)) (str (symbol "n" "k"))]""", [True, "n/k"]),
        (r"[(char 955) (char 66.0) (char \q)]", ["λ", "B", "q"]),
        ('(map parse-boolean ["true" "false" "True" (keyword "true") 1])', [True, False, None, None, None]),
        ('(map Boolean/parseBoolean ["tRUE" "truer" nil])', [True, False, False]),
        ('[(Boolean/valueOf false) (Boolean/valueOf "True") Boolean/TRUE]', [False, True, True]),
    ],
)
def test_values(source, expected):
    check_value(source, expected)


@pytest.mark.parametrize("source", ["(name 1)", "(namespace nil)", "(symbol 1)", "(char -1)", '(char "ab")'])
def test_wrong_arguments(source):
    check_failure(source, "type_error")
