"""Wherever a run stops, the next runner gets the value and the writes of an unbroken one."""

import signal
import subprocess
import sys
from itertools import count
from tempfile import mkdtemp

import pytest

import crashes
from crashes import Crash, Runner, program


def unbroken(source, tmp_path):
    runner = Runner(mkdtemp(dir=tmp_path))
    value, writes = runner.run(source), runner.writes()
    assert len(set(writes)) == len(writes) > 0
    return value, writes, next(runner.points) - 1


@pytest.mark.parametrize("seed", range(8))
def test_a_stop_at_every_point(seed, tmp_path):
    value, writes, points = unbroken(source := program(seed), tmp_path)
    for dies_at in count(1):
        # Every fourth pair of runners differs in isolation, so each mode reads the other's log.
        first, second = {0: ("process", "inline"), 4: ("inline", "process")}.get(dies_at % 8, ["inline"] * 2)
        folder = mkdtemp(dir=tmp_path)
        try:
            Runner(folder, dies_at).run(source, first)
        except Crash:
            runner = Runner(folder)
            assert (runner.run(source, second), runner.writes()) == (value, writes), (source, dies_at)
        else:
            assert dies_at > points // 2
            return


@pytest.mark.parametrize(("seed", "share"), [(0, 0.2), (1, 0.4), (2, 0.5), (3, 0.6), (4, 0.7)])
def test_a_real_kill(seed, share, tmp_path):
    value, writes, points = unbroken(source := program(seed), tmp_path)
    command = [sys.executable, crashes.__file__, str(tmp_path), str(seed), str(int(points * share) + 1)]
    assert subprocess.run(command, timeout=60).returncode == -signal.SIGKILL
    runner = Runner(tmp_path)
    assert (runner.run(source), runner.writes()) == (value, writes)
