"""For each faulty reply, the feedback names the real cause and its place."""

import re
from pathlib import Path
from typing import Literal, TypedDict

import pytest

import ptcc

REPLIES = {
    name: rest
    for entry in Path(__file__).with_name("faulty_replies.txt").read_text("utf-8").split("\n=== ")[1:]
    for name, _, rest in [entry.partition("\n")]
}
ORDERS = [
    {"id": 1, "status": "paid", "amount": 120.0, "rush": True, "note": None, "items": [1, 2]},
    {"id": 2, "status": "pending", "amount": 35.5, "rush": False, "note": "call", "items": [3]},
]


class Order(TypedDict):
    id: int
    status: str
    amount: float


def list_orders(status: Literal["paid", "pending", "refunded"], limit: int = 50) -> list[Order]:
    return [{name: row[name] for name in Order.__annotations__} for row in ORDERS if row["status"] == status]


def get_customer(customer_id: int) -> dict[str, str]:
    if customer_id != 1:
        raise LookupError(f"no customer {customer_id}")
    return {"name": "Ada"}


def refund(order_id: int, amount: float) -> bool:
    return True


MODE = ptcc.CodeMode({tool.__name__: tool for tool in (list_orders, get_customer, refund)})


@pytest.mark.parametrize("name", REPLIES)
def test_feedback_names_the_cause_and_its_place(name):
    causes = re.findall(r"^cause: (.*)\n", REPLIES[name], re.MULTILINE)
    marked = REPLIES[name].split("\n", len(causes))[-1].strip()
    feedback = MODE.run(marked.replace("‸", ""), {"orders": ORDERS}).feedback

    # Only the first complaint counts, and not the line of source that it quotes.
    place = re.search(r"^  at line (\d+), column \d+\n.*\n.*(?:\n  hint: .*)?", feedback, re.MULTILINE)
    assert place, feedback
    said = feedback[: place.start()] + "".join(place[0].split("\n")[3:])
    assert int(place[1]) == marked[: marked.index("‸")].count("\n") + 1, feedback
    assert [cause for cause in causes if not re.search(cause, said)] == [], feedback
