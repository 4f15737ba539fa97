"""What Python code could do in a worker, were a bug to let a program run some."""

import errno
import os
import socket
import subprocess
import sys
import textwrap

import pytest

import ptcc
from ptc_runtime.isolation import host
from ptc_runtime.isolation.pool import Pool
from ptc_runtime.run.execute import execute
from ptc_runtime.run.request import Executable, RunRequest
from ptc_runtime.run.unit import Unit

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux confines a worker")

CONFINED = ptcc.Limits(isolation="confined")

WITH_REAL_BUILTINS = """
def program():
    functions = [each for each in __builtins__.values() if each.__class__.__name__ == "function"]
    real = functions[0].__builtins__
    names = {{"__builtins__": real}}
    real["exec"]({!r}, names)
    return names["outcome"]
"""
ATTEMPT = """
import fcntl, os, resource, signal, socket, sys, threading, zoneinfo
globals().update({targets!r})
try:
    {statement}
    outcome = "done"
except OSError as error:
    outcome = error.errno
"""


def attempt(statement, targets, limits=CONFINED):
    python = WITH_REAL_BUILTINS.format(ATTEMPT.format(statement=statement, targets=targets))
    unit = Unit.load(compile(python, "<test>", "exec"), "", False)
    return execute(RunRequest(Executable(unit), {}, limits=limits)).unwrap()


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    """A folder on `sys.path`, a listening socket and a process, with workers that started after them."""
    folder = tmp_path_factory.mktemp("service")
    with (
        pytest.MonkeyPatch.context() as patch,
        socket.create_server(("127.0.0.1", 0)) as listener,
        subprocess.Popen(["cat"], stdin=subprocess.PIPE) as other,
    ):
        patch.syspath_prepend(folder)
        patch.setattr(host, "POOL", pool := Pool())
        (secret := folder / "settings.py").write_text("KEY = 'hunter2'")
        yield {"folder": str(folder), "secret": str(secret), "at": listener.getsockname(), "pid": other.pid}
        for worker in pool._workers:
            worker.kill()


@pytest.mark.parametrize(
    "statement",
    [
        "open(secret).close()",
        "os.listdir(folder)",
        "open(f'/proc/{pid}/environ').close()",
        "open(secret, 'a').close()",
        "os.close(os.open(secret, os.O_RDONLY | os.O_TRUNC))",
        "os.truncate(secret, 0)",
        "os.chmod(secret, 0o600)",
        "os.utime(secret)",
        "os.rename(secret, secret)",
        "open(folder + '/new', 'x').close(); os.remove(folder + '/new')",
        "os.mkdir(folder + '/inner')",
        "s = socket.socket(); s.connect(at); s.close()",
        "s = socket.socket(type=socket.SOCK_DGRAM); s.connect(at); s.close()",
        "socket.socket(socket.AF_UNIX).close()",
        "os.waitpid(os.posix_spawn('/bin/true', ['true'], {}), 0)",
        "os.kill(pid, signal.SIGCONT)",
        "os.close(os.pidfd_open(pid))",
        "resource.prlimit(pid, resource.RLIMIT_CORE)",
        "f = open(os.__file__); fcntl.fcntl(f, fcntl.F_SETOWN, pid); f.close()",
    ],
)
def test_a_worker_cannot_do_what_its_host_can(service, statement):
    assert attempt(statement, service) in (errno.EACCES, errno.ENOSYS)
    assert attempt(statement, service, ptcc.Limits()) == "done"


@pytest.mark.parametrize("statement", ["os.fork() or os._exit(0)", "os.execv('/bin/true', ['true'])"])
def test_a_worker_starts_no_process(service, statement):
    assert attempt(statement, service) == errno.ENOSYS


@pytest.mark.parametrize(
    "statement",
    [
        "t = threading.Thread(target=int); t.start(); t.join()",
        "import sqlite3, regex, ptc_runtime.format_1",
        "zoneinfo.ZoneInfo.no_cache('Asia/Kathmandu')",
        "open('/proc/self/statm').close()",
        "assert folder not in sys.path",
    ],
)
def test_a_worker_has_what_programs_need(service, statement):
    assert attempt(statement, service) == "done"


def test_a_worker_that_has_run_javascript_is_confined_too(service, tmp_path):
    step = ptcc.Workspace(tmp_path).program("export const run = () => 6 * 7", limits=CONFINED)
    assert step.value == 42 and host.POOL._idle[-1].has_javascript
    assert attempt("open(secret).close()", service) == errno.EACCES


@pytest.mark.parametrize(
    ("call", "lacking"), [("landlock_create_ruleset", "Landlock"), ("seccomp", "seccomp")]
)
def test_a_system_that_cannot_confine_a_worker_is_named_once_or_refused(tmp_path, call, lacking):
    script = f"""
        import errno, ptcc, seccompy

        older_kernel = seccompy.Filter()
        older_kernel.errno({call!r}, errno.ENOSYS)
        older_kernel.load()
        for isolation in ("confined", "process", "process", "confined"):
            step = ptcc.run('(println "ran") 1', limits=ptcc.Limits(isolation=isolation))
            print(step.prints, step.fail and step.fail.message.splitlines()[0])
    """
    done = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(script)], capture_output=True, text=True, timeout=60
    )
    refused, *ran, again = done.stdout.splitlines()
    assert refused == again and refused.startswith("[] nothing was run") and lacking in refused
    assert ran == ["['ran'] None"] * 2
    assert done.stderr.count("is not confined") == 1 and lacking in done.stderr


def test_a_worker_keeps_no_descriptor_but_its_own(service):
    attempt("pass", service)
    home = f"/proc/{host.POOL._idle[-1].process.pid}"
    kinds = {os.readlink(f"{home}/fd/{number}").partition(":")[0] for number in os.listdir(f"{home}/fd")}
    assert kinds - {"/memfd"} == {"pipe", "socket", "/dev/null", f"{home}/statm"}
    with open(f"{home}/status") as status:
        assert "NoNewPrivs:\t1" in status.read()
