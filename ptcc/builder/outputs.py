"""The files of built modules: their names, their bytecode, and telling them from the user's own."""

import keyword
import marshal
import os
import re
import sys
from importlib.util import MAGIC_NUMBER
from pathlib import Path
from typing import Final
from unicodedata import normalize

from ptcc.builder.module import FIRST_LINE

# The flags say that the 8 bytes after them are a hash of the source that nothing is to check.
_PYC_STAMP: Final = b"\x01\0\0\0" + b"by ptcc."
_MARSHAL_WITHOUT_SHARING: Final = 2  # later versions depend on reference counts


def module_name(stem: str) -> str:
    """A name that `import` takes, and that hides no module of Python's or of ours."""
    letters = [c if f"x{c}".isidentifier() else " " for c in normalize("NFKC", stem)]
    name = re.sub(" +", "_", "".join(letters).strip())
    name = name if name.isidentifier() else f"_{name}"
    taken = keyword.iskeyword(name) or name in sys.stdlib_module_names or name in ("ptcc", "ptc_runtime")
    return f"{name}_" if taken else name


def as_pyc(text: str) -> bytes:
    code = compile(text, "<built by ptcc>", "exec", dont_inherit=True, optimize=0)
    return MAGIC_NUMBER + _PYC_STAMP + marshal.dumps(code, _MARSHAL_WITHOUT_SHARING)


def is_replaceable(path: Path) -> bool:
    """Whether nothing is there, or else a file that ptcc wrote."""
    if not os.path.lexists(path):
        return True
    try:
        if not path.is_file():
            return False
        with path.open("rb") as file:
            opening = file.read(len(FIRST_LINE))
    except OSError:
        return False
    return opening == FIRST_LINE.encode() or opening.startswith(_PYC_STAMP, len(MAGIC_NUMBER))
