"""What testing types costs: jobs in plain Python, with one test for each value read and nothing else."""

import pytest

from jobs import JOBS, help_desk


def count_overdue(data):
    count = 0
    for row in data["tickets"]:
        if type(row) is not dict or type(state := row["state"]) is not str:
            raise TypeError
        if state != "solved":
            if type(hours := row["hours"]) is not float:
                raise TypeError
            if hours >= 24:
                count += 1
    return count


def nested_fields(data):
    total = 0
    for row in data["tickets"]:
        if type(row) is not dict or type(client := row["client"]) is not dict:
            raise TypeError
        if type(plan := client["plan"]) is not str:
            raise TypeError
        if plan == "pro":
            if type(replies := row["replies"]) is not int or type(seats := client["seats"]) is not int:
                raise TypeError
            total += replies * seats
    return total


@pytest.mark.benchmark(group="floor")
@pytest.mark.parametrize("tested", [count_overdue, nested_fields])
def test_type_tests_alone(tested, ratio_to, gate):
    python, data = JOBS[tested.__name__].python, help_desk()
    assert tested(data) == python(data)
    gate("floor", tested.__name__, ratio_to(lambda: tested(data), lambda: python(data)))
