"""A worker gives up its rights: Landlock says which files it can read, and seccomp which calls it can make.

Both hold for the calling thread and those that it starts later, and neither can be undone.
"""

import errno
import os
import sys
import zoneinfo
from collections.abc import Iterator, Sequence
from contextlib import suppress
from glob import glob
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from typing import Final

_PACKAGES: Final = (
    "ptc_runtime", "ptcc", "RestrictedPython", "parsimonious", "regex", "typing_extensions",
    "tzdata", "quickjs_rs", "wasmtime",
)  # fmt: skip
"""What a worker may import on first use. They can lie beside the service's own files, which stay closed."""
_SITES: Final = ("site-packages", "dist-packages")

_CALLS: Final = (
    # Memory
    "brk", "mmap", "mprotect", "mremap", "munmap", "membarrier", "memfd_create",
    # Threads, and the handlers of signals
    "exit", "exit_group", "futex", "getpid", "gettid", "rseq", "sched_getaffinity", "sched_yield",
    "set_robust_list", "restart_syscall", "rt_sigaction", "rt_sigprocmask", "rt_sigreturn", "sigaltstack",
    # Clocks and random numbers
    "clock_getres", "clock_gettime", "clock_nanosleep", "getrandom", "getrusage", "gettimeofday", "nanosleep",
    # What is open already
    "close", "getdents64", "lseek", "pread64", "read", "readv", "recvfrom", "sendto", "write", "writev",
    # Names and sizes
    "fstat", "getcwd", "lstat", "newfstatat", "readlink", "readlinkat", "stat", "statx", "uname",
)  # fmt: skip
_CLONE_THREAD: Final = 0x00010000
_CLONE_NAMESPACES: Final = 0x7E020000
_MADV_HWPOISON: Final = 100
_F_ADD_SEALS: Final = 1033  # a Python built against old headers, as conda's is, lacks the name


def confine(standard_library: Sequence[str]) -> str:
    """Gives up all that the system lets it. Says what that leaves open, or nothing."""
    if sys.platform != "linux":
        return "only Linux can confine it"
    try:
        import landlockpy  # noqa: F401
        import seccompy
    except ImportError as error:
        return f"{error.name} cannot be imported"
    with suppress(OSError):
        seccompy.supported()  # its first call starts a process, to find libc
    gaps = []
    try:
        _restrict_files(standard_library)
    except OSError as error:
        gaps.append(f"it can read files, since Landlock is not available ({error})")
    try:
        _restrict_calls()
    except OSError as error:
        gaps.append(f"it can reach the network and other processes, since seccomp is not available ({error})")
    return ", and ".join(gaps)


def _restrict_files(standard_library: Sequence[str]) -> None:
    from landlockpy import AccessFS, Ruleset

    installed = [*standard_library, *(path for path in sys.path if os.path.basename(path) in _SITES)]
    packages = {name: spec for name in _PACKAGES if (spec := find_spec(name)) and spec.origin}
    data = (*zoneinfo.TZPATH, "/etc/localtime", "/proc/self/statm")
    with Ruleset() as rules:
        for path in (*installed, *_places_of(packages), *data, *_shared_libraries()):
            access = AccessFS.READ_FILE | AccessFS.READ_DIR if os.path.isdir(path) else AccessFS.READ_FILE
            with suppress(FileNotFoundError, NotADirectoryError, PermissionError):
                rules.allow_path(path, access)
        rules.restrict()
    sys.path[:] = installed
    sys.meta_path.insert(0, _KnownPackages(packages))


def _places_of(packages: dict[str, ModuleSpec]) -> Iterator[str]:
    for spec in packages.values():
        # Some installers fill a package's folder with links to its files.
        for origin in (str(spec.origin), os.path.realpath(str(spec.origin))):
            yield origin if spec.submodule_search_locations is None else os.path.dirname(origin)


def _shared_libraries() -> Iterator[str]:
    """What an extension module may link to: the libraries beside those that are loaded, and no other file."""
    with open("/proc/self/maps", errors="surrogateescape") as maps:
        loaded = {os.path.split(line[line.find("/") :].rstrip("\n")) for line in maps if "/" in line}
    folders = {folder for folder, name in loaded if name.startswith("lib")}
    yield "/etc/ld.so.cache"
    for folder in folders.union(filter(None, os.environ.get("LD_LIBRARY_PATH", "").split(":"))):
        yield from (os.path.join(folder, name) for name in glob("lib*.so.*", root_dir=folder))


class _KnownPackages:
    """Finds a package whose parent folder can no longer be listed."""

    def __init__(self, packages: dict[str, ModuleSpec]) -> None:
        self._packages = packages

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return self._packages.get(name)


def _restrict_calls() -> None:
    import fcntl
    import termios

    from seccompy import Action, Args, CmpOp, Filter

    writing = os.O_ACCMODE | os.O_CREAT | os.O_TRUNC
    allowed: list[tuple[str, Args]] = [
        *((name, []) for name in _CALLS),
        ("open", [(1, CmpOp.MASKED_EQ, os.O_RDONLY, writing)]),
        ("openat", [(2, CmpOp.MASKED_EQ, os.O_RDONLY, writing)]),
        ("clone", [(0, CmpOp.MASKED_EQ, _CLONE_THREAD, _CLONE_THREAD | _CLONE_NAMESPACES)]),
        ("tgkill", [(0, CmpOp.EQ, os.getpid())]),
        ("prlimit64", [(0, CmpOp.EQ, 0)]),
        ("madvise", [(2, CmpOp.LT, _MADV_HWPOISON)]),
        ("ioctl", [(1, CmpOp.EQ, termios.FIOCLEX)]),
        # Not F_SETOWN, which has the kernel signal another process.
        *(("fcntl", [(1, CmpOp.EQ, command)]) for command in (fcntl.F_GETFD, fcntl.F_SETFD, fcntl.F_GETFL)),
        ("fcntl", [(1, CmpOp.EQ, _F_ADD_SEALS)]),
    ]
    # On ENOSYS libc falls back to older calls, as from `clone3`, whose flags a filter cannot see.
    calls = Filter(default=Action.ERRNO | errno.ENOSYS)
    for name, conditions in allowed:
        with suppress(ValueError):  # ARM has no `open`, `stat`, `lstat` or `readlink`
            calls.allow(name, args=conditions)
    calls.load()
