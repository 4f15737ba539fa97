"""Model-written queries, with the answers that Clojure 1.11 gave.

Some are everyday ones, and others look for trouble. One that ptcc answers otherwise names the heading in
differences.md that says why.
"""

import pytest

import ptcc
from specification import QUERIES, QUERY_DATA, SPEC, agrees, with_data

DIFFERENCES = (SPEC / "differences.md").read_text("utf-8")


@pytest.mark.parametrize("query", QUERIES, ids=lambda query: query["source"][:60])
def test_query(query):
    step = ptcc.run(with_data(query["source"]), QUERY_DATA)
    if "differs" not in query:
        assert agrees(step.unwrap(), query["clojure"]), step.value
        return
    assert f"### {query['differs']}\n" in DIFFERENCES
    if query["differs"] == "What is left out":
        assert step.fail.details["hint"]
    else:
        assert not agrees(step.value, query["clojure"])
