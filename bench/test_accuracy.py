"""The accuracy benchmark's harness, with scripted models. They need BFCL, and are not in the gate."""

import json

import pytest

import ptcc

pytest.importorskip("bfcl_eval")

import accuracy
import bfcl

SETTINGS = {"max_steps": 3}


def rows(capsys):
    cells = [[cell.strip() for cell in line.split("|")] for line in capsys.readouterr().out.splitlines()]
    return {row[1]: row[2] for row in cells if len(row) > 2 and row[1] in accuracy.WAYS}


@pytest.mark.parametrize("category", ["base", "miss_func", "miss_param", "long_context"])
@pytest.mark.parametrize(("model", "passed"), [("truth", "4 of 4 (100%)"), ("idle", "0 of 4 (0%)")])
def test_the_right_calls_pass_and_none_fail(capsys, category, model, passed):
    accuracy.run(model=f"scripted:{model}", category=[category], sample=4)
    assert rows(capsys) == {"calls": passed, "code": passed}


def test_a_recording_is_carried_on_and_its_replies_are_scored_afresh(capsys, tmp_path):
    path = tmp_path / "run.jsonl"
    for sample in (1, 2):
        accuracy.run(model="scripted:truth", sample=sample, record=path)
    episodes = [json.loads(line) for line in path.read_text().splitlines()]
    assert [each["way"] for each in episodes] == ["calls", "code"] * 2
    episodes[1]["turns"][-1]["replies"][0]["content"] = "(tool/nothing)"
    path.write_text("\n".join(map(json.dumps, episodes)))
    capsys.readouterr()
    accuracy.replay(path)
    assert rows(capsys) == {"calls": "2 of 2 (100%)", "code": "1 of 2 (50%)"}
    with pytest.raises(SystemExit, match="other settings"):
        accuracy.run(model="scripted:idle", record=path)


@pytest.mark.parametrize("way", ["calls", "code"])
def test_a_providers_failure_is_not_scored_against_the_model(way):
    def model(request):
        raise ptcc.LLMError("key_refused", "no")

    with pytest.raises(ptcc.LLMError):
        accuracy.play(bfcl.load("base")[0], way, model, SETTINGS)


def test_what_a_model_writes_is_never_evaluated(capsys):
    world = bfcl.World(bfcl.load("base")[0])
    world.next_turn()
    assert "there is no tool" in world.call("print", {})
    assert "unexpected keyword" in world.call("cd", {"folder=print(1), x": "a"})
    assert "No such" in world.call("cd", {"folder": "'+str(print(1))+'"})
    assert capsys.readouterr().out == ""
