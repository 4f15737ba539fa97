"""Scans of Python's own standard library, each beside a plain Python script that gives the same answer."""

import re
import sysconfig
from collections import Counter
from importlib.util import find_spec
from pathlib import Path

import pytest

import ptcc

ROOT = Path(sysconfig.get_path("stdlib"))
PACKAGES = ["asyncio", "concurrent", "email", "http", "importlib", "logging", "multiprocessing", "xml"]
"""With the modules at the top, these are in every installation, which its tests and site-packages are not."""
PATTERNS = ["*.py", *(f"{package}/**/*.py" for package in PACKAGES)]
LIMITS = ptcc.Limits(timeout=120)


def sources():
    for pattern in PATTERNS:
        for path in ROOT.glob(pattern):
            yield path.relative_to(ROOT).as_posix(), path.read_text("utf-8")


def marks_in_python():
    search = re.compile("TODO|FIXME|XXX").search
    return Counter(name for name, text in sources() for line in text.split("\n") if search(line))


def imports_in_python():
    imported = re.compile(r"\nimport (\w+)", re.ASCII).findall
    return Counter(module for _, text in sources() for module in imported(text))


JOBS = {
    "grep": {
        "python": marks_in_python,
        "lisp": """(->> data/patterns
                        (mapcat #(tool/grep {:pattern "TODO|FIXME|XXX" :glob (str "./" %)}))
                        (map :path)
                        frequencies)""",
        "javascript": """export default async function run(ctx, { patterns }) {
            const counts = {};
            for (const pattern of patterns) {
              const hits = await ctx.tool("grep", { pattern: "TODO|FIXME|XXX", glob: `./${pattern}` });
              for (const { path } of hits) counts[path] = (counts[path] ?? 0) + 1;
            }
            return counts;
        }""",
    },
    "read": {
        "python": imports_in_python,
        "lisp": r"""(->> data/patterns
                         (mapcat #(tool/glob {:pattern %}))
                         (mapcat #(re-seq #"\nimport (\w+)" (tool/read {:path %})))
                         (map second)
                         frequencies)""",
        "javascript": r"""export default async function run(ctx, { patterns }) {
            const counts = new Map();
            for (const pattern of patterns)
              for (const file of await ctx.glob(pattern))
                for (const [, name] of (await ctx.readFile(file)).matchAll(/\nimport (\w+)/g))
                  counts.set(name, (counts.get(name) ?? 0) + 1);
            return counts;
        }""",
    },
}


@pytest.mark.parametrize("language", ["python", "lisp", "javascript"])
@pytest.mark.parametrize("job", JOBS)
def test_scan(benchmark, job, language):
    if language == "javascript" and find_spec("quickjs_rs") is None:
        pytest.skip("the js extra is not installed")
    workspace, program = ptcc.Workspace(ROOT), JOBS[job][language]

    def scan():
        return workspace.program(program, inputs={"patterns": PATTERNS}, limits=LIMITS).unwrap()

    benchmark.group = f"workspace: {job}"
    found = benchmark.pedantic(program if language == "python" else scan, rounds=3, warmup_rounds=1)
    assert found and found == JOBS[job]["python"]()
