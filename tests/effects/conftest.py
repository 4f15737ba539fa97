import asyncio
import json

import pytest

import ptcc


class Bank:
    """Tools that note each write that reaches them."""

    def __init__(self):
        self.writes, self.reads = [], []
        self.tools = {
            "orders": ptcc.Tool(self.orders, effect="read"),
            "refund": ptcc.Tool(self.refund, effect="write", approve=lambda args: args["amount"] > 100),
            "mail": ptcc.Tool(self.mail, effect="write"),
            "broken": ptcc.Tool(self.broken, effect="read"),
        }

    def orders(self):
        self.reads.append("orders")
        return [{"id": 1, "total": 40}, {"id": 2, "total": 250}, {"id": 3, "total": 900}]

    def refund(self, order_id: int, amount: int):
        self.writes.append((order_id, amount))
        return {"receipt": f"r{order_id}"}

    def mail(self, text: str):
        self.writes.append(text)
        return len(self.writes)

    def broken(self):
        raise ConnectionError("the line is down")


@pytest.fixture
def bank():
    return Bank()


@pytest.fixture(params=["inline", "async", "process"])
def run(request):
    """`ptcc.run` in each mode. A state goes through JSON text, as it would between processes."""

    def run(source, context=None, tools=None, *, state=None, limits=None, **options):
        limits = ptcc.Limits(
            **(limits or {}), isolation="process" if request.param == "process" else "inline"
        )
        options |= {"limits": limits, "state": json.loads(json.dumps(state))}
        if request.param == "async":
            return asyncio.run(ptcc.arun(source, context, tools, **options))
        return ptcc.run(source, context, tools, **options)

    return run
