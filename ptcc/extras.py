"""The optional dependencies, which are imported on first use."""

from collections.abc import Iterator
from contextlib import contextmanager


class MissingExtra(ImportError):
    """A feature needs packages that are not installed."""


@contextmanager
def needs_extra(extra: str, feature: str) -> Iterator[None]:
    """Wraps the imports of `feature`, so that a missing package is reported as the extra that brings it."""
    try:
        yield
    except ImportError as error:
        raise MissingExtra(
            f"{feature} needs ptcc's `{extra}` extra ({error}). "
            f"Install it from ptcc's source folder with: pip install '.[{extra}]'"
        ) from error
