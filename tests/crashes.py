"""Generated programs with effects, and a runner that dies at the nth point where it can."""

import os
import random
import signal
import sys
import time
from itertools import count
from pathlib import Path

import ptcc


def program(seed):
    """Each write has a tag of its own, and arguments that only a faithful replay gives again."""
    draw, numbers = random.Random(seed), count()

    def form(depth, within):
        n = next(numbers)
        tag = f'(str "{n}" {within})'
        if depth == 0:
            call = f"(tool/{draw.choice(['write', 'write', 'approved', 'idempotent', 'pausing'])} "
            noise = draw.choice(["(rand-int 1000000)", "(System/nanoTime)", "(random-uuid)", "#{:a 1.10M}"])
            write = f"{call}{{:tag {tag} :noise (str {noise})}})"
            return draw.choice([write, write, f"(tool/read {{:tag {tag}}})", '(tool/cached {:tag "c"})'])
        inner = lambda within=within: form(depth - 1, within)  # noqa: E731
        each = f'{within} "." i{n}'
        return draw.choice(
            [
                lambda: f"[{inner()} {inner()}]",
                lambda: f"(pmap (fn [i{n}] {inner(each)}) (range 2))",
                lambda: f"(mapv (fn [i{n}] {inner(each)}) (range 2))",
                lambda: f"(pcalls (fn [] {inner()}) (fn [] {inner()}))",
                lambda: f"(try (do {inner()} (tool/broken)) (catch Exception e {inner()}))",
                lambda: f"(pmap (fn [_] (task {tag} {inner()})) [1 2])",
                lambda: f"(if (tool/read {{:tag {tag}}}) {inner()} nil)",
            ]
        )()

    return f'[{form(3, "nil")} (tool/approved {{:tag "last" :noise (rand)}})]'


class Crash(BaseException):
    pass


class Runner:
    """`folder` has the store, and the writes that have reached the outside world."""

    def __init__(self, folder, dies_at=None, die=None):
        self.world, self.store = Path(folder, "world"), ptcc.Store(Path(folder, "runs.db"))
        self.world.touch()
        self.points, self.dies_at, self.die, self.is_dead = count(1), dies_at, die, False

    def point(self):
        if self.is_dead or next(self.points) == self.dies_at:
            self.is_dead = True
            if self.die:
                self.die()
            raise Crash

    def writes(self):
        return sorted(line.split()[0] for line in self.world.read_text().splitlines())

    def write(self, tag, noise):
        self.point()
        time.sleep(random.random() / 1000)  # so that branches arrive in any order
        with self.world.open("a") as world:
            world.write(f"{tag} {ptcc.current_call().key}\n")
        self.point()
        return {"made": tag}

    def idempotent(self, tag, noise):
        return {"made": tag} if ptcc.current_call().key in self.world.read_text() else self.write(tag, noise)

    def pausing(self, tag, noise):
        if not ptcc.current_call().approved:
            raise ptcc.Pause("ask first")
        return self.write(tag, noise)

    def read(self, tag):
        self.point()
        return f"read {tag}"

    def _hold(self, run_id):
        return DyingLease(self.store._hold(run_id), self)

    def run(self, source, isolation="inline"):
        """To the end, deciding as an operator would, who can look at the world."""
        tools = {
            "write": ptcc.Tool(self.write, effect="write"),
            "approved": ptcc.Tool(self.write, approve=True),
            "idempotent": ptcc.Tool(self.idempotent, idempotent=True),
            "pausing": ptcc.Tool(self.pausing, effect="write"),
            "read": ptcc.Tool(self.read, effect="read"),
            "cached": ptcc.Tool(self.read, effect="read", cache=True),
            "broken": ptcc.Tool(lambda: 1 / 0, effect="read"),
        }
        compiled, limits = ptcc.compile(source, tools=tools), ptcc.Limits(isolation=isolation, timeout=60)
        while (step := compiled.run(limits=limits, store=self, run_id="run")).status == "waiting":
            call = step.pending[-1]
            is_made = call.kind == "in_doubt" and call.args["tag"] in self.writes()
            self.point()
            self.store.decide("run", call.id, ptcc.Answer({"made": call.args["tag"]}) if is_made else True)
        return step.unwrap()


class DyingLease:
    def __init__(self, lease, runner):
        self.entries, self.decisions, self.lease, self.runner = lease.entries, lease.decisions, lease, runner

    def write(self, changes):
        self.runner.point()
        self.lease.write(changes)
        self.runner.point()

    def release(self, status, pending):
        self.lease.release(*((None, []) if self.runner.is_dead else (status, pending)))


if __name__ == "__main__":
    folder, seed, dies_at = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
    Runner(folder, dies_at, lambda: os.kill(os.getpid(), signal.SIGKILL)).run(program(seed))
