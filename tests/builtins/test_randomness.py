import random
from uuid import UUID

import pytest

import ptcc
from support import check_value

# Each of these would fail by chance less than once in 10**30 runs.
VALUES = [
    ("(set (repeatedly 300 #(rand-int 3)))", [0, 1, 2]),
    ("(set (repeatedly 300 #(rand-nth #{:p :q})))", ["p", "q"]),
    ("(set (repeatedly 300 #(floor (rand 2))))", [0, 1]),
    ("(let [xs (shuffle (range 100))] [(= xs (range 100)) (= (sort xs) (range 100))])", [False, True]),
    ("[(random-sample 0 [1 2]) (random-sample 1 [1 2]) (rand-nth [])]", [[], [1, 2], None]),
    ("(take 2 (random-sample 1 (range)))", [0, 1]),
    ('(parse-uuid "not one")', None),
    ('(parse-uuid "0000000A-0000-0000-0000-000000000000")', "0000000a-0000-0000-0000-000000000000"),
]


@pytest.mark.parametrize(("source", "expected"), VALUES)
def test_value(source, expected):
    check_value(source, expected)


def test_each_run_of_a_program_draws_afresh():
    program = ptcc.compile("(random-uuid)")
    assert UUID(program()) != UUID(program())


def test_the_hosts_generator_is_untouched():
    before = random.getstate()
    ptcc.run("[(rand) (shuffle [1 2 3]) (Math/random)]").unwrap()
    assert random.getstate() == before
