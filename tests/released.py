"""What the pickles in `api/fixtures/pickles_1` refer to by name. These names must stay."""

from dataclasses import dataclass

from pydantic import BaseModel


class Order(BaseModel):
    id: int
    total: float


@dataclass
class Receipt:
    order: int
    amount: float


def orders(limit: int = 2) -> list[Order]:
    """The latest orders."""
    return [Order(id=number, total=number * 10.5) for number in range(1, limit + 1)]


def refund(order: Order) -> Receipt:
    return Receipt(order.id, order.total)


def lookup(id):
    return {"id": id, "name": f"user {id}"}


def broken():
    raise ValueError("no such account")
