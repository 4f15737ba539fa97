"""Names and writes the files of built modules."""

import keyword
import marshal
import os
import re
import sys
from contextlib import suppress
from importlib.util import MAGIC_NUMBER
from pathlib import Path
from stat import S_IMODE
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


def replace(path: Path, content: bytes, *, durable: bool = False) -> None:
    """In one step, so that a reader or a crash meets the old file or the new one, with the old permissions.

    A `durable` file is on the disk when this returns.
    """
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".ptcc-{os.urandom(8).hex()}")
    try:
        with draft.open("xb") as file:
            with suppress(OSError):  # there is no old file, or this file system has no modes
                draft.chmod(S_IMODE(path.stat().st_mode))
            file.write(content)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        if path.exists():
            _outdate_cache(path.stat(), draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    if durable:
        _sync_directory(path.parent)


def _sync_directory(path: Path) -> None:
    with suppress(OSError):  # Windows and some file systems cannot
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _outdate_cache(old: os.stat_result, draft: Path) -> None:
    """Python keeps to `__pycache__` for a source with the same size and the same second of change."""
    new = draft.stat()
    if new.st_size == old.st_size and int(new.st_mtime) <= int(old.st_mtime):
        os.utime(draft, (new.st_atime, int(old.st_mtime) + 1))
