import io
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

from ptcc.cli import main


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    def is_misuse(self, mentions):
        return self.status == 2 and not self.out and self.err.count("\n") == 1 and mentions in self.err


@pytest.fixture
def ptcc(tmp_path, monkeypatch, capsys):
    """Runs the command in this process, in an empty directory into which `files` are written."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])

    def command(*arguments, stdin="", files=None):
        for name, content in (files or {}).items():
            Path(name).write_bytes(as_bytes(content))
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(as_bytes(stdin)))))
        return Outcome(main(arguments), *capsys.readouterr())

    yield command
    sys.modules.pop("shop", None)


def as_bytes(content):
    return content.encode() if isinstance(content, str) else content
