"""What a model is told of a prelude."""

from textwrap import shorten
from typing import Final

from ptc_runtime.run.library import Export, Library

_MOST_LISTED: Final = 5
"""For each namespace."""
_LONGEST_DOC: Final = 200


def inventory(library: Library) -> str:
    lines = []
    for namespace, doc in library.namespaces.items():
        exports = [export for export in library.exports.values() if export.namespace == namespace]
        if listed := [export for export in exports if export.visibility == "prompt"][:_MOST_LISTED]:
            lines += [_described(namespace, doc), *[f"  {_line(export)}" for export in listed]]
            if more := len(exports) - len(listed):
                lines.append(f"  and {more} more: (dir {namespace})")
    hint = 'Look further with (doc namespace/name), (source namespace/name) and (apropos "words").'
    return "\n".join([*lines, hint]) if lines else ""


def _line(export: Export) -> str:
    usage = " ".join(export.arglists) or export.ref
    return _described(f"{usage} [writes]" if export.effect == "write" else usage, export.doc)


def _described(label: str, doc: str) -> str:
    return f"{label} - {shorten(doc, _LONGEST_DOC, placeholder='...')}" if doc.strip() else label
