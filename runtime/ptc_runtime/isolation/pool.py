"""The host's worker processes. Each run in progress has one to itself, and a few more are kept warm."""

import atexit
import os
import socket
import subprocess
import sys
from collections.abc import Set
from contextlib import suppress
from threading import Condition, RLock
from typing import Final
from weakref import WeakKeyDictionary

from ptc_runtime.isolation.channel import Channel
from ptc_runtime.run.portable import Bundle

_LOOK_UP_EVERY: Final = 0.05
"""Seconds for which the host blocks on a worker before it looks at the clock."""

_MOST_SPARE: Final = max(4, os.cpu_count() or 1)
_MOST_RESERVED: Final = 16
_PASSED_ON: Final = ("TZ", "PYTHONTZPATH", "PYTHONHOME", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH")
"""The only environment variables that a worker gets."""
_START: Final = (
    "import sys; own, sys.path = sys.path, sys.argv[3:]\n"
    "from ptc_runtime.isolation.worker import main; main(own)"
)


class Worker:
    """A fresh interpreter and not a fork, so it has none of the host's memory, files or main module."""

    def __init__(self) -> None:
        ours, theirs = zip(socket.socketpair(), socket.socketpair())
        runtime = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
        # The host may have found the compiler in its working directory, which a worker does not share.
        compiler = [os.path.dirname(path) for path in getattr(sys.modules.get("ptcc"), "__path__", ())]
        path = [runtime, *compiler, *(entry for entry in map(os.fspath, sys.path) if os.path.isabs(entry))]
        descriptors = [end.fileno() for end in theirs]
        with theirs[0], theirs[1]:
            self.process = subprocess.Popen(
                [sys.executable, "-S", "-P", "-c", _START, *map(str, descriptors), *path],
                stdin=subprocess.PIPE,  # nothing is written to it: it closes when the host ends
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                bufsize=0,
                pass_fds=descriptors,
                env={name: os.environ[name] for name in _PASSED_ON if name in os.environ},
                cwd="/",
                start_new_session=True,  # the terminal's Ctrl-C is for the host
            )
        self.main, self.replies = (Channel(end, _LOOK_UP_EVERY) for end in ours)
        self.is_ready = False
        self.gaps = ""
        """What it could not give up. It says so in its first message, before it has read any program."""
        self.has_javascript = False
        self.runs = 0
        self.keeps: WeakKeyDictionary[Bundle, int] = WeakKeyDictionary()
        """The bundles that have streams in this process, and the run that made each."""

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()
        self.disconnect()

    def disconnect(self) -> None:
        for end in (self.main.connection, self.replies.connection, self.process.stdin):
            if end is not None:
                end.close()


class Pool:
    def __init__(self) -> None:
        self._lock = RLock()
        self._changed = Condition(self._lock)
        self._waiting = 0
        """How many runs wait for the worker that has their streams."""
        self._workers: set[Worker] = set()
        self._idle: list[Worker] = []
        """The most recently used comes last."""

    def acquire(self, bundles: Set[Bundle], patience: float) -> Worker:
        """The worker that has the streams of `bundles`, if it is free in time, or else a spare one."""
        with self._lock:
            if bundles and (home := self._worker_keeping(bundles)) is not None:
                self._wait_for(home, patience)
                if home in self._idle and self._take(home):
                    return home
            for worker in self._idle[::-1]:
                if not worker.keeps and self._take(worker):
                    return worker
            return self._start()

    def _wait_for(self, worker: Worker, patience: float) -> None:
        self._waiting += 1
        try:
            self._changed.wait_for(lambda: worker in self._idle or worker not in self._workers, patience)
        finally:
            self._waiting -= 1

    def _worker_keeping(self, bundles: Set[Bundle]) -> Worker | None:
        keepers = (worker for worker in self._workers if any(bundle in worker.keeps for bundle in bundles))
        return next(keepers, None)

    def _take(self, worker: Worker) -> bool:
        """False if it died while it was idle."""
        self._idle.remove(worker)
        if worker.process.poll() is not None:
            self._end(worker)
        return worker in self._workers

    def release(self, worker: Worker) -> None:
        with self._lock:
            self._idle.append(worker)
            if len(self._idle) > _MOST_SPARE:
                spare = [idle for idle in self._idle if not idle.keeps]
                reserved = [idle for idle in self._idle if idle.keeps]
                for surplus in spare[:-_MOST_SPARE] + reserved[:-_MOST_RESERVED]:
                    self._idle.remove(surplus)
                    self._end(surplus)
            if self._waiting:
                self._changed.notify_all()

    def replace(self, worker: Worker) -> None:
        """Kills `worker`, and has another warming up if there is none to spare."""
        with self._lock:
            self._end(worker)
            self._changed.notify_all()
            if all(idle.keeps for idle in self._idle):
                with suppress(OSError):  # the next run will try again, and report it
                    self._idle.append(self._start())

    def _start(self) -> Worker:
        self._workers.add(worker := Worker())
        return worker

    def _end(self, worker: Worker) -> None:
        self._workers.discard(worker)
        worker.kill()

    def end_all(self) -> None:
        with self._lock:
            self._idle.clear()
            for worker in self._workers:
                worker.process.kill()
                worker.process.wait()

    def follow_forks(self) -> None:
        """A child of the host must not talk to its parent's workers, or keep them alive."""

        def forget() -> None:
            for worker in self._workers:
                worker.process.returncode = 0
                worker.disconnect()
            Pool.__init__(self)

        os.register_at_fork(
            before=lambda: self._lock.acquire(),
            after_in_parent=lambda: self._lock.release(),
            after_in_child=forget,
        )


POOL: Final = Pool()
if hasattr(os, "register_at_fork"):
    POOL.follow_forks()
atexit.register(POOL.end_all)
