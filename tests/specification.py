"""The examples in spec/, the recorded queries, and what it means to agree with Clojure's answer."""

import json
import math
import re
from pathlib import Path
from typing import NamedTuple

import ptcc

SPEC = Path(__file__).parent.parent / "spec"
CASES = Path(__file__).with_name("spec")
BLOCK = re.compile(r"^```(clojure|lisp)\n(.*?)^```", re.MULTILINE | re.DOTALL)
EXAMPLE = re.compile(r"\s*(.+?)\s*;=> ([^\n]+?)(?:  ; Clojure: ([^\n]+))?\n", re.DOTALL)

ORDERS = [
    {"id": 1, "status": "paid", "total": 30.5, "user_id": 1},
    {"id": 2, "status": "open", "total": 12, "user_id": 1},
    {"id": 3, "status": "paid", "total": None, "user_id": 2},
]
TOOLS = {"get-user": lambda id: {"name": {1: "Ann", 2: "Bo"}[id]}}


class Example(NamedTuple):
    page: str
    is_clojure: bool
    source: str
    result: str
    in_clojure: str | None
    """What Clojure gives, where that differs."""

    def run(self, **options):
        return ptcc.run(self.source, {"orders": ORDERS}, TOOLS, **options)


def examples():
    for page in sorted(SPEC.glob("*.md")):
        for language, block in BLOCK.findall(page.read_text("utf-8")):
            assert not EXAMPLE.sub("", block).strip(), f"{page.name} has an example with no result"
            for match in EXAMPLE.finditer(block):
                yield Example(page.stem, language == "clojure", *match.groups())


QUERIES = [json.loads(line) for line in (CASES / "queries.jsonl").read_text("utf-8").splitlines()]
QUERY_DATA = json.loads((CASES / "data.json").read_text("utf-8"))


def with_data(source):
    """A query names its inputs bare."""
    return " ".join([*(f"(def {name} data/{name})" for name in QUERY_DATA if name in source), source])


def agrees(ours, theirs):
    """`theirs` is JSON from judge.clj, with `$set` for a set, and `$map` where keys are not all text."""
    if type(theirs) is list:
        return type(ours) in (list, tuple) and len(ours) == len(theirs) and all(map(agrees, ours, theirs))
    if type(theirs) is dict:
        if "$set" in theirs:
            return type(ours) in (list, tuple) and _pair_off(ours, theirs["$set"])
        entries = theirs.get("$map", [list(entry) for entry in theirs.items()])
        # As a key, a map leaves the program as a tuple of entries.
        return type(ours) in (dict, tuple) and _pair_off(
            ours.items() if type(ours) is dict else ours, entries
        )
    if type(ours) is float and type(theirs) is float and math.isnan(ours):
        return math.isnan(theirs)
    return type(ours) is type(theirs) and ours == theirs


def _pair_off(ours, theirs):
    return len(ours) == len(theirs) and all(any(agrees(one, other) for one in ours) for other in theirs)
