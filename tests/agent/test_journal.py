import json
import os
import shutil
import subprocess
import sys
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import pytest

from ptcc import ScriptedLLM, SubAgent
from ptcc.agent import JournalFile

FIXTURE = Path(__file__).parent / "fixtures" / "journal_1.json"
STORED = {
    "charge": {"id": "ch_1", "amounts": [1, 2.5, None, True]},
    "odd": {1: date(2030, 1, 2), (1, 2): datetime(2030, 1, 2, 3, tzinfo=UTC), "gap": timedelta(seconds=90)},
    "lookalike": {"$date": "soon", "limit": float("inf")},
}


def test_a_task_outlives_its_turns_failure_and_a_trip_through_json():
    charges = []
    tools = {"charge": lambda: charges.append(1) or {"id": 7}, "boom": lambda: 1 / 0}
    agent = SubAgent("Go", journaling=True, tools=tools)
    task = '(task "pay" (tool/charge))'
    first = agent.run(llm=ScriptedLLM(f"{task} (tool/boom)", "(oops)", f'{task} (fail "later")'), journal={})
    llm = ScriptedLLM(f"(return {task})")
    assert agent.run(llm=llm, journal=json.loads(json.dumps(first.journal))).value == {"id": 7}
    assert charges == [1]
    assert '"pay": {:id 7}' in llm.requests[0].system


def test_a_process_that_dies_in_mid_program_has_saved_its_finished_tasks(tmp_path):
    program = '(return [(task "pay" (tool/charge)) (task "ship" (tool/ship))])'
    code = (
        "import os, sys, ptcc\n"
        "tools = {'charge': lambda: 'paid', 'ship': lambda: os._exit(3)}\n"
        "ptcc.SubAgent.run('Go', tools=tools, journal=sys.argv[1], llm=lambda _: sys.argv[2])"
    )
    path = tmp_path / "order.json"
    assert subprocess.run([sys.executable, "-c", code, path, program]).returncode == 3
    tools = {"charge": lambda: "paid twice", "ship": lambda: "shipped"}
    assert SubAgent.run("Go", tools=tools, journal=path, llm=lambda _: program).value == ["paid", "shipped"]
    assert JournalFile(path).load() == {"pay": "paid", "ship": "shipped"}


def test_format_1(tmp_path):
    assert JournalFile(FIXTURE).load() == STORED
    (file := JournalFile(tmp_path / "again.json")).save(STORED)
    assert file.load() == STORED
    agent = SubAgent("Go", plan=["Charge"], journal=shutil.copy(FIXTURE, tmp_path))
    assert "- [x] 1. Charge" in agent.preview_prompt().user


@pytest.mark.parametrize(
    ("content", "mentions"),
    [('{"format": 3}', "upgrade"), ('{"format": 1, "tas', "damaged"), ("[]", "damaged")],
)
def test_a_file_that_cannot_be_read_is_refused_and_kept(tmp_path, content, mentions):
    (path := tmp_path / "journal.json").write_text(content)
    with pytest.raises(ValueError, match=mentions):
        SubAgent.run("Go", journal=path, llm=ScriptedLLM())
    assert path.read_text() == content


def test_a_folder_is_no_journal(tmp_path):
    with pytest.raises(ValueError, match="cannot read the journal"):
        SubAgent.run("Go", journal=tmp_path, llm=ScriptedLLM())


def test_a_result_that_cannot_be_stored_stops_further_effects(tmp_path):
    sent = []
    tools = {"open": lambda: object(), "send": lambda: sent.append(1)}
    llm = ScriptedLLM('(task "a" (tool/open)) (tool/send)')
    step = SubAgent.run("Go", tools=tools, journal=os.fspath(tmp_path / "j.json"), llm=llm)
    assert (step.fail.reason, sent, list(step.journal)) == ("journal_error", [], ["a"])


EXACT = '(return (let [v (task "a" [:paid #{1} 1.10M])] [(keyword? (v 0)) (set? (v 1)) (str (v 2))]))'


@pytest.mark.parametrize("tail", [b"", b'{"tasks": {"ship": "shi'], ids=["whole", "torn"])
def test_format_2(tmp_path, tail):
    (path := tmp_path / "j.json").write_bytes(FIXTURE.with_name("journal_2.jsonl").read_bytes() + tail)
    for _ in ("as a crash left it", "as one document"):
        step = SubAgent.run("Go", journal=path, llm=lambda _: EXACT.replace(":paid", "0"))
        assert (step.value, step.summaries) == ([True, True, "1.10"], {"1": "Charged"})
        assert JournalFile(path).load() == {"a": ["paid", [1], 1.1]}


def test_a_result_is_read_from_the_file_as_it_was(tmp_path):
    runs = [SubAgent.run("Go", journal=tmp_path / "j.json", llm=lambda _: EXACT).value for _ in range(2)]
    assert runs == [[True, True, "1.10"]] * 2
