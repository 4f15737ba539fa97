"""For `--tools`."""

from pathlib import Path

import ptcc


def touch(path: str) -> None:
    """Says that a program has come this far."""
    print("this line must not reach the client")
    Path(path).touch()


TOOLS = {"touch": touch, "rate": ptcc.Tool(lambda: 2, private=True)}
