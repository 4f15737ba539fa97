"""How often a model gets BFCL's multi-turn tasks right, with plain tool calls and with programs."""

import json
import sys
from dataclasses import asdict
from inspect import isawaitable
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import App, Parameter, validators
from rich import box
from rich.console import Console
from rich.table import Table

import ptcc
from ways import WAYS, playing

try:
    import bfcl
except ModuleNotFoundError as missing:
    sys.exit(f"{missing}. The tasks come from: pip install --no-deps bfcl-eval==2026.3.23 mpmath")

VERSION = 1
_SCRIPTED = {"scripted:truth": False, "scripted:idle": True}
# After one of these, the next task may fare better.
_PASSING_FAULTS = ("bad_request", "bad_reply", "rate_limit", "server_error", "timeout")

Positive = Annotated[int, Parameter(validator=validators.Number(gt=0))]
app = App(help=__doc__, version_flags=[], default_parameter=Parameter(negative=()))


@app.default
def run(
    *,
    model: str,
    grammar: Literal["llama.cpp", "vllm"] | None = None,
    way: list[Literal["calls", "code", "grammar"]] | None = None,
    category: list[Literal["base", "miss_func", "miss_param", "long_context"]] | None = None,
    sample: Positive | None = None,
    shortest: Positive | None = None,
    seed: int = 0,
    max_steps: Positive = 20,
    max_tokens: Positive | None = None,
    temperature: float | None = None,
    record: Path | None = None,
):
    """Runs the tasks, each in every way before the next.

    Args:
        model: A model's name, or `scripted:truth` or `scripted:idle` to test the harness.
        grammar: The kind of server. It adds the way `grammar`.
        way: Only these ways.
        category: The sets of tasks, of 200 each. By default, `base`.
        sample: How many tasks. By default, all.
        shortest: Choose among only this many tasks, those with the shortest tool descriptions.
        seed: Fixes the order of the tasks, and so the sample.
        max_steps: The most requests to the model for one turn of the user's.
        max_tokens: The most tokens in a reply.
        temperature: By default, the provider's.
        record: A file that each conversation is added to. Those that it holds are not run again.
    """
    ways = [*dict.fromkeys(way or ["calls", "code", *(["grammar"] if grammar else [])])]
    if "grammar" in ways and not grammar:
        sys.exit("the way `grammar` needs --grammar, to name the kind of server")
    options = {"max_tokens": max_tokens, "temperature": temperature}
    try:
        models = {
            each: ptcc.Model(
                model, timeout=3600, cache=True, grammar=grammar if each == "grammar" else None, **options
            )
            for each in ways
            if model not in _SCRIPTED
        }
    except ValueError as error:
        sys.exit(str(error))
    name = models[ways[0]].name if models else model
    settings = {"version": VERSION, "model": name, "max_steps": max_steps, **options}
    done = _recorded(record) if record and record.exists() else []
    if other := next((each["settings"] for each in done if each["settings"] != settings), None):
        sys.exit(f"{record} was recorded with other settings: {other}")
    tasks = bfcl.choose(
        [task for each in category or ["base"] for task in bfcl.load(each)], seed, sample, shortest
    )
    episodes, unfinished = {(each["task"], each["way"]): each for each in done}, False
    try:
        for task in tasks:
            for each in (each for each in ways if (task.id, each) not in episodes):
                try:
                    episode = play(
                        task, each, models.get(each) or playing(task, idle=_SCRIPTED[model]), settings
                    )
                except ptcc.LLMError as error:
                    if error.cause not in _PASSING_FAULTS:
                        sys.exit(str(error))
                    print(f"{task.id} {each}: not scored: {error}", file=sys.stderr)
                    unfinished = True
                    break
                episodes[task.id, each] = episode
                print(f"{task.id} {each}: {episode['fault'] or 'passed'}", file=sys.stderr)
                if record:
                    with record.open("a", encoding="utf-8") as file:
                        file.write(json.dumps(episode) + "\n")
    finally:
        report(
            [episodes[task.id, each] for task in tasks for each in ways if (task.id, each) in episodes], ways
        )
    return int(unfinished)


@app.command
def replay(record: Path):
    """Gives a recording's replies to today's ptcc, and scores them again. No model is asked."""
    recorded = _recorded(record)
    categories = {each["task"].removeprefix("multi_turn_").rpartition("_")[0] for each in recorded}
    tasks = {task.id: task for category in categories for task in bfcl.load(category)}
    episodes = []
    for before in recorded:
        episodes.append(
            now := play(tasks[before["task"]], before["way"], _repeating(before), before["settings"])
        )
        if _outcome(now) != _outcome(before):
            print(
                f"{before['task']} {before['way']}: was {_outcome(before)}; is {_outcome(now)}",
                file=sys.stderr,
            )
    report(episodes, [*dict.fromkeys(each["way"] for each in recorded)])


def play(task, way, model, settings):
    """One conversation. It ends at the first wrong turn, since that fails the task."""
    world, turns, fault = bfcl.World(task), [], None

    async def noted(request):
        reply = await reply if isawaitable(reply := model(request)) else reply
        turns[-1]["replies"].append(asdict(reply))
        return reply

    conversation = WAYS[way](noted, world, settings["max_steps"])
    while fault is None and len(turns) < len(task.truth):
        world.next_turn()
        turns.append({"replies": [], "calls": world.calls})
        conversation.say(task.message(len(turns) - 1))
        fault = world.fault()
    return {
        "settings": settings, "task": task.id, "way": way, "fault": fault, "turns": turns,
        "messages": conversation.messages,
    }  # fmt: skip


def report(episodes, ways):
    """Only of the tasks that were run in every way, so that the rows compare."""
    by_way = {way: {each["task"]: each for each in episodes if each["way"] == way} for way in ways}
    shared = {each["task"] for each in episodes if all(each["task"] in ran for ran in by_way.values())}
    if not shared:
        return
    headings = [
        "Way",
        "Tasks passed",
        "Turns passed",
        "Requests a turn",
        "Tokens in a turn",
        "Tokens out a turn",
    ]
    table = Table(*headings, box=box.MARKDOWN)
    for way, ran in by_way.items():
        passed = sum(ran[task]["fault"] is None for task in shared)
        turns = [turn for task in shared for turn in ran[task]["turns"]]
        replies = [reply for turn in turns for reply in turn["replies"]]
        table.add_row(
            way,
            f"{passed} of {len(shared)} ({passed / len(shared):.0%})",
            f"{len(turns) - (len(shared) - passed)} of {len(turns)}",
            f"{len(replies) / len(turns):.1f}",
            *(
                f"{sum(reply[kind] for reply in replies) / len(turns):,.0f}"
                for kind in ("input_tokens", "output_tokens")
            ),
        )
    Console(width=120).print(table)


def _recorded(path):
    try:
        episodes = [json.loads(line) for line in path.read_bytes().splitlines()]
        versions = {each["settings"]["version"] for each in episodes}
    except (OSError, ValueError, LookupError, TypeError) as error:
        sys.exit(f"{path} cannot be read as a recording: {error}")
    if versions - {VERSION}:
        sys.exit(f"{path} is a recording of another version than {VERSION}")
    return episodes


def _repeating(episode):
    """A model that gives the recorded replies, and declines where a turn now asks for more of them."""
    turns, replies = iter(episode["turns"]), []

    def model(request):
        if request.turn == 1:
            replies[:] = next(turns, {"replies": []})["replies"]
        if not replies:
            raise ptcc.LLMError("refused", "the recording has no more replies for this turn")
        return ptcc.LLMResponse(**replies.pop(0))

    return model


def _outcome(episode):
    return f"{episode['fault'] or 'passed'} at turn {len(episode['turns'])}"


if __name__ == "__main__":
    app()
