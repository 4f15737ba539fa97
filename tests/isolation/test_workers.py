import json
import os
import pickle
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import ptcc
from processes import ends
from ptc_runtime.isolation import channel, host
from ptc_runtime.isolation.pool import POOL

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="these tests read /proc")

PROCESS = ptcc.Limits(isolation="process")


def worker_pid():
    """A tool: the process of the one run in progress."""
    (worker,) = POOL._workers - set(POOL._idle)
    return worker.process.pid


def next_worker():
    return ptcc.run("(tool/pid)", tools={"pid": worker_pid}, limits=PROCESS).unwrap()


def start_script(tmp_path, text, **options):
    script = tmp_path / "script.py"
    prelude = "import os, sys, ptcc\nfrom ptc_runtime.isolation.pool import POOL\n"
    prelude += "PROCESS = ptcc.Limits(isolation='process', timeout=30)\n"
    script.write_text(prelude + textwrap.dedent(text))
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    return subprocess.Popen([sys.executable, script], **pipes, **options)


def output_of(tmp_path, text, **options):
    with start_script(tmp_path, text, **options) as script:
        return script.communicate(timeout=60)[0].split()


def test_a_worker_stays_warm_even_after_a_run_that_meets_a_limit():
    first = next_worker()
    limits = ptcc.Limits(isolation="process", timeout=0.02, max_memory=2**20)
    assert ptcc.run("(loop [] (recur))", limits=limits).fail.reason == "timeout"
    assert ptcc.run("(vec (range 9000000))", limits=limits).fail.reason == "memory_exceeded"
    assert next_worker() == first != os.getpid()


def test_a_compile_error_leaves_the_worker_warm():
    first = next_worker()
    assert ptcc.run("(nothing 1)", limits=PROCESS).fail.reason == "unbound_var"
    assert next_worker() == first


@pytest.mark.parametrize("call", ["(tool/signal)", "(pcalls #(tool/signal))"])
@pytest.mark.parametrize(
    ("number", "reason"), [(signal.SIGKILL, "worker_crashed"), (signal.SIGSTOP, "timeout")]
)
def test_a_dead_or_stuck_worker_fails_its_run_alone(monkeypatch, call, number, reason):
    monkeypatch.setattr(host, "_GRACE", 0.05)
    pids = []

    def send_signal():
        pids.append(worker_pid())
        os.kill(pids[0], number)

    session = ptcc.Session({"signal": send_signal}, ptcc.Limits(isolation="process", timeout=0.3))
    session.eval("(defn f [] 1) (def numbers (iterate inc 0))").unwrap()
    step = session.eval(f'(println "so far") (task :paid 5) (def f 2) {call}')
    assert (step.fail.reason, step.prints, step.journal) == (reason, ["so far"], {"paid": 5})
    assert [call.name for call in step.tool_calls] == ["signal"]
    assert not Path(f"/proc/{pids[0]}").exists()
    assert session.eval("(f)").value == 1
    assert "stayed in the process" in session.eval("(first numbers)").fail.message


def test_the_deadline_kill_does_not_count_waits_for_tools(monkeypatch):
    from ptc_runtime.budget import meter
    from ptc_runtime.effects import gateway
    from ptc_runtime.run import execute

    real, hours = meter.monotonic, []
    for module in (execute, gateway, meter, host):
        monkeypatch.setattr(module, "monotonic", lambda: real() + 3600 * len(hours))
    monkeypatch.setattr(host, "_GRACE", -1)
    limits = ptcc.Limits(isolation="process", timeout=60)
    assert (
        ptcc.run('(tool/slow) (println "a") 1', tools={"slow": lambda: hours.append(1)}, limits=limits).value
        == 1
    )


def test_a_worker_that_died_while_idle_is_not_used():
    pid = next_worker()
    os.kill(pid, signal.SIGKILL)
    os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
    assert next_worker() != pid


def test_the_system_caps_a_workers_memory_in_line_with_the_limit():
    import resource

    def cap_for(max_memory):
        tools = {"cap": lambda: resource.prlimit(worker_pid(), resource.RLIMIT_DATA)[0]}
        return ptcc.run(
            "(tool/cap)", tools=tools, limits=ptcc.Limits(isolation="process", max_memory=max_memory)
        ).value

    assert 2**20 < cap_for(2**20) < 2**29 < cap_for(2**28) < 2**31


def test_meeting_the_systems_cap_is_a_failure_like_any_other():
    import resource

    def tighten():
        hard = resource.getrlimit(resource.RLIMIT_DATA)[1]
        resource.prlimit(worker_pid(), resource.RLIMIT_DATA, (2**26, hard))

    step = ptcc.run(
        "(tool/tighten) (count (vec (repeat 12000000 0)))", tools={"tighten": tighten}, limits=PROCESS
    )
    assert step.fail.reason == "memory_exceeded"
    assert ptcc.run("(count (vec (repeat 3000000 0)))", limits=PROCESS).value == 3000000


class Trap:
    def __reduce__(self):
        return pytest.fail, ("the host opened a worker's pickle",)


def done(node):
    return json.dumps([["done", False, None, [0], [0], None, False, 0, None], [node]]).encode()


@pytest.fixture
def worker_says(monkeypatch):
    """Runs a program whose worker seems to answer with the given bytes."""

    def run(payload):
        ptcc.run("1", limits=PROCESS).unwrap()  # a worker is warm, and the program is compiled
        receive = channel.Channel.receive
        with monkeypatch.context() as patch:
            patch.setattr(channel.Channel, "receive", lambda *arguments: receive(*arguments) and payload)
            return ptcc.run("1", limits=PROCESS)

    return run


@pytest.mark.parametrize(
    "payload",
    [
        pickle.dumps(Trap()),
        b'[["call", "x"], []]',
        done(["opaque", "builtins.dict"]),
        done(["opaque", "subprocess.Popen"]),
        done(["sealed", 0]),
        done(["tuple", [5]]),
    ],
)
def test_a_garbled_message_ends_the_worker(worker_says, payload):
    assert worker_says(payload).fail.reason == "worker_crashed"


def test_the_host_does_not_open_the_sealed_part(worker_says):
    assert worker_says(done(["sealed", 0]) + b"\0whole\0" + pickle.dumps(Trap())).ok


def test_a_script_needs_no_guard_and_its_worker_has_none_of_its_secrets(tmp_path):
    script = """
        print("once")
        os.set_inheritable(os.open(__file__, os.O_RDONLY), True)
        print(ptcc.run("(+ 1 2)", limits=PROCESS).value)
        home = f"/proc/{POOL._idle[0].process.pid}"
        print("hunter2" in open(f"{home}/environ").read())
        print(any(os.readlink(f"{home}/fd/{n}") == __file__ for n in os.listdir(f"{home}/fd")))
    """
    assert output_of(tmp_path, script, env=os.environ | {"KEY": "hunter2"}) == ["once", "3", "False", "False"]


def test_workers_survive_a_fork_and_a_ctrl_c_of_the_host(tmp_path):
    script = """
        import signal

        def pid():
            assert ptcc.run("(+ 1 2)", limits=PROCESS).value == 3
            return POOL._idle[-1].process.pid

        first = pid()
        if (child := os.fork()) == 0:
            print(pid() != first)
            sys.exit()
        os.waitpid(child, 0)
        try:
            os.killpg(0, signal.SIGINT)
        except KeyboardInterrupt:
            print(pid() == first)
    """
    prelude = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
    assert output_of(tmp_path, prelude + textwrap.dedent(script), start_new_session=True) == ["True", "True"]


@pytest.mark.parametrize("source", ["(tool/report)", "(tool/report) (loop [] (recur))"])
def test_no_worker_outlives_a_killed_host_even_if_its_child_does(tmp_path, source):
    script = f"""
        def report():
            (worker,) = POOL._workers
            if os.fork() == 0:
                sys.stdin.read()
                os._exit(0)
            print(worker.process.pid, flush=True)

        ptcc.run({source!r}, tools={{"report": report}}, limits=PROCESS)
        sys.stdin.read()
    """
    with start_script(tmp_path, script) as process:
        worker = int(process.stdout.readline())
        process.kill()
        assert ends(worker)


def test_a_hung_tool_does_not_keep_the_host_from_exiting(tmp_path):
    script = """
        import threading
        limits = ptcc.Limits(wall_timeout=0.05)
        print(ptcc.run("(tool/t)", tools={"t": lambda: threading.Event().wait()}, limits=limits).fail.reason)
    """
    assert output_of(tmp_path, script) == ["wall_timeout"]
