"""The commands in the manual work as they are written."""

import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[2] / "docs"


@pytest.mark.parametrize("page", ["cli.md", "build.md"])
def test_the_examples_of_a_page(ptcc, page, tmp_path, monkeypatch):
    shutil.copytree(DOCS / "examples", tmp_path, dirs_exist_ok=True)
    monkeypatch.syspath_prepend(tmp_path)
    blocks = re.findall(r"```(sh|python)\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL)
    assert blocks
    for language, block in blocks:
        if language == "python":
            exec(block, {})
            for built in ("report", "customers"):
                sys.modules.pop(built, None)
            continue
        for line in block.splitlines():
            command, _, file = line.partition(" < ")
            outcome = ptcc(*shlex.split(command)[1:], stdin=file and Path(file).read_bytes())
            assert outcome.status == 0, outcome.err
