"""Reading a CSV file of a few MiB into typed rows, against `csv.DictReader`, which gives only text."""

import csv
import random

import pytest

from ptcc.cli.data import read_data
from ptcc.cli.data.settings import Settings

ROWS = 40_000
FORMS = {
    "plain": ({}, "{:.2f}".format),
    "all_quoted": ({"quoting": csv.QUOTE_ALL}, "{:,.2f}".format),
    "decimal_commas": ({"delimiter": ";"}, lambda amount: f"{amount:.2f}".replace(".", ",")),
}


@pytest.mark.benchmark(group="files")
@pytest.mark.parametrize("form", FORMS)
def test_csv(form, tmp_path, ratio_to, gate):
    (dialect, money), pick, path = FORMS[form], random.Random(1), tmp_path / "orders.csv"
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, **dialect)
        writer.writerow(["id", "day", "customer", "region", "count", "amount", "paid", "note"])
        writer.writerows(
            [
                number,
                f"2025-{pick.randint(1, 12):02}-{pick.randint(1, 28):02}",
                f"user{pick.randrange(10**6)}@example.com",
                pick.choice(["north", "south", "east", "west"]),
                pick.randrange(100),
                money(pick.uniform(-500, 50_000)),
                pick.choice(["true", "false"]),
                pick.choice(["", "left at the door, as asked", f"order {number} of Zoë"]),
            ]
            for number in range(ROWS)
        )

    def text_only():
        with path.open(encoding="utf-8", newline="") as file:
            assert len(list(csv.DictReader(file, **dialect))) == ROWS

    def typed():
        rows = read_data(str(path), Settings(), None)
        assert (len(rows), type(rows[-1]["amount"])) == (ROWS, float)

    gate("files", form, ratio_to(typed, text_only, 9))
