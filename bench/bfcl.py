"""The multi-turn tasks of the Berkeley Function Calling Leaderboard, with its own tools and checker."""

import ast
import json
import random
from dataclasses import dataclass
from importlib.resources import files
from itertools import count
from threading import Lock

from bfcl_eval.constants.default_prompts import DEFAULT_USER_PROMPT_FOR_ADDITIONAL_FUNCTION_FC
from bfcl_eval.constants.executable_backend_config import MULTI_TURN_FUNC_DOC_FILE_MAPPING
from bfcl_eval.eval_checker.multi_turn_eval.multi_turn_checker import multi_turn_checker
from bfcl_eval.eval_checker.multi_turn_eval.multi_turn_utils import execute_multi_turn_func_call

_DATA = files("bfcl_eval") / "data"
_JSON_TYPES = {"dict": "object", "float": "number"}
# BFCL keeps each set of objects in a global, under a name that its caller gives.
_NAMES = (f"run{number}" for number in count())


@dataclass
class Task:
    entry: dict
    truth: list[list[str]]
    """For each of the user's turns, the right calls, as Python."""
    tools: list[dict]

    @property
    def id(self):
        return self.entry["id"]

    def message(self, turn):
        said = "\n".join(message["content"] for message in self.entry["question"][turn])
        return said or DEFAULT_USER_PROMPT_FOR_ADDITIONAL_FUNCTION_FC

    def tools_at(self, turn):
        held_back = self.entry.get("missed_function", {})
        missing = {name for until, names in held_back.items() if turn < int(until) for name in names}
        return [tool for tool in self.tools if tool["name"] not in missing]

    def right_calls(self, turn):
        """As pairs of a name and its arguments."""
        for text in self.truth[turn]:
            call = ast.parse(text.strip(), mode="eval").body
            [tool] = [tool for tool in self.tools if tool["name"] == call.func.id]
            given = [
                *zip(tool["parameters"]["properties"], call.args),
                *((k.arg, k.value) for k in call.keywords),
            ]
            yield tool["name"], {name: ast.literal_eval(value) for name, value in given}


class World:
    """The objects behind one task's tools, and the calls made on them."""

    def __init__(self, task):
        self.task, self._name, self._lock = task, next(_NAMES), Lock()
        self._turns = []
        self.tools = []

    def next_turn(self):
        self.tools = self.task.tools_at(len(self._turns))
        self._turns.append([])

    @property
    def calls(self):
        return self._turns[-1]

    def call(self, name, args):
        """The result, as the text that BFCL shows a model."""
        if name not in [tool["name"] for tool in self.tools]:
            return f"Error during execution: there is no tool {name!r}"
        # BFCL passes this to `eval`, so all that the model wrote goes in as a literal.
        call, entry = f"{name}(**{json.loads(json.dumps(args))!r})", self.task.entry
        with self._lock:
            self.calls.append(call)
            [result], _ = execute_multi_turn_func_call(
                [call], entry["initial_config"], entry["involved_classes"], self._name, entry["id"],
                long_context="long_context" in entry["id"],
            )  # fmt: skip
        return result

    def fault(self):
        """What BFCL's checker finds wrong with the turns so far, or None."""
        made = [[[call] for call in turn] for turn in self._turns]
        verdict = multi_turn_checker(made, self.task.truth[: len(made)], self.task.entry, "", next(_NAMES))
        return None if verdict["valid"] else verdict["error_type"].removeprefix("multi_turn:")


def load(category):
    name = f"BFCL_v4_multi_turn_{category}.json"
    truths = {line["id"]: line["ground_truth"] for line in _lines(_DATA / "possible_answer" / name)}
    return [Task(entry, truths[entry["id"]], list(_tools(entry))) for entry in _lines(_DATA / name)]


def choose(tasks, seed, sample=None, shortest=None):
    """In an order that the seed fixes, so that a smaller sample is the start of a larger one."""
    pool = sorted(tasks, key=lambda task: len(json.dumps(task.tools)))[:shortest]
    random.Random(seed).shuffle(pool)
    return pool[:sample]


def _tools(entry):
    for name in entry["involved_classes"]:
        for tool in _lines(_DATA / "multi_turn_func_doc" / MULTI_TURN_FUNC_DOC_FILE_MAPPING[name]):
            yield {
                "name": tool["name"],
                "description": tool["description"],
                "parameters": _schema(tool["parameters"]),
            }


def _schema(written):
    """BFCL names two of JSON Schema's types as Python does."""
    if not isinstance(written, dict):
        return written
    return {
        key: _JSON_TYPES.get(value, value) if key == "type" and isinstance(value, str) else _schema(value)
        for key, value in written.items()
    }


def _lines(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]
