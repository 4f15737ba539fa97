"""Parts for plans in tests."""

import json

import ptcc


class Cast:
    """A model with a script for each task, chosen by a phrase in its first message, so order is no matter."""

    def __init__(self, **scripts):
        self.scripts = {cue: ptcc.ScriptedLLM(replies) for cue, replies in scripts.items()}

    def __call__(self, request):
        [cue] = [cue for cue in self.scripts if f"[{cue}]" in request.messages[0]["content"]]
        return self.scripts[cue](request)

    def asked(self, cue):
        return [request.messages[-1]["content"] for request in self.scripts[cue].requests]


class Ledger:
    """The tool `do`, which counts its calls by name, and fails for a name as often as it is told to."""

    def __init__(self, **failures):
        self.calls, self._failures = [], failures
        self.tools = {"do": self.do}

    def do(self, name: str):
        self.calls.append(name)
        if self.calls.count(name) <= self._failures.get(name, 0):
            raise ConnectionError(f"{name} is down")
        return self.calls.count(name)


def direct(task_id, source, *needs, **fields):
    return {"id": task_id, "agent": "direct", "input": source, "depends_on": list(needs), **fields}


def doing(task_id, *needs, **fields):
    return direct(task_id, f"(tool/do {{:name {json.dumps(task_id)}}})", *needs, **fields)


def review(task_id, *needs, **fields):
    return {"id": task_id, "type": "human_review", "input": "Go on?", "depends_on": list(needs), **fields}


def plan_of(*tasks, **agents):
    return ptcc.Plan.parse({"tasks": list(tasks), "agents": agents})


def written(*tasks, **agents):
    return json.dumps({"tasks": list(tasks), "agents": agents})


def statuses(result):
    return {task_id: outcome.status for task_id, outcome in result.tasks.items()}
