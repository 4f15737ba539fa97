"""Draws docs/performance.svg from the file that `pytest bench --figures FILE` writes. Needs matplotlib."""

import json
import sys
from pathlib import Path

from matplotlib import pyplot

SERIES = {
    "jobs": ("ptcc", "o"),
    "Monty, input in place": ("Monty, input in place", "s"),
    "Monty": ("Monty, input handed over", "D"),
    "smolagents": ("smolagents", "^"),
}

figures = json.loads(Path(sys.argv[1]).read_text("utf-8"))
jobs = sorted(figures["jobs"], key=figures["jobs"].get, reverse=True)
pyplot.rcParams["svg.fonttype"] = "none"
figure, axes = pyplot.subplots(figsize=(8, 6), layout="constrained")
for group, (label, marker) in SERIES.items():
    ratios = [figures.get(group, {}).get(job, float("nan")) for job in jobs]
    axes.plot(ratios, jobs, marker, label=label)
axes.axvline(1, color="grey", linewidth=1)
axes.set(xscale="log", xlabel="Time as a multiple of plain Python's (less is better)")
axes.xaxis.set_major_formatter("{x:g}")
axes.grid(axis="y", color="0.92")
figure.legend(loc="outside upper center", ncols=4, frameon=False)
figure.savefig(Path(__file__).parents[1] / "docs/performance.svg", metadata={"Date": None, "Creator": None})
