"""Watching processes that are not the test's own children."""

import time
from pathlib import Path


def ends(pid):
    """Whether the process is gone, or waits to be reaped, within a generous time. It needs /proc."""
    for _ in range(2000):
        try:
            if Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] in "ZX":
                return True
        except OSError:
            return True
        time.sleep(0.01)
    return False
