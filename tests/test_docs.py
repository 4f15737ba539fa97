"""The Python and the `ptcc` commands in the README and the manual work as they are written."""

import io
import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest

from ptcc.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^(<!-- not run -->\n+)?```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
LINK = re.compile(r"\]\((?!\w+:)([^)#\s]+)")


def examples(page):
    blocks = BLOCK.findall(page.read_text("utf-8"))
    return [
        (language, code)
        for skipped, language, code in blocks
        if not skipped and (language == "python" or (language == "sh" and code.startswith("ptcc ")))
    ]


def run_command(line, monkeypatch):
    command, _, file = line.partition(" < ")
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(Path(file).read_bytes() if file else b"")))
    assert main(shlex.split(command, comments=True)[1:]) == 0, line


@pytest.mark.parametrize("page", [*filter(examples, PAGES)], ids=lambda page: page.name)
def test_examples(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "docs/examples", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    namespace = {"__name__": "example"}
    try:
        for language, code in examples(page):
            if language == "python":
                exec(compile(code, page.name, "exec"), namespace)
                continue
            for line in code.replace("\\\n", "").splitlines():
                run_command(line, monkeypatch)
    finally:
        for file in tmp_path.glob("*.py"):
            sys.modules.pop(file.stem, None)


@pytest.mark.parametrize("page", [*PAGES, *ROOT.glob("spec/*.md")], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"`[^`\n]*`", "", BLOCK.sub("", page.read_text("utf-8")))
    assert [link for link in LINK.findall(prose) if not (page.parent / link).exists()] == []
