"""What models are told. Results are always quoted as data, and never read as templates."""

import re
from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from typing import Any, Final

from ptc_runtime import Failure
from ptcc.agent.templates import as_json
from ptcc.codemode.previews import cut
from ptcc.tracing.secrets import without_keys

# An agent disarms its own tags wherever they stand in a mission, so these are others.
_TAG: Final = "untrusted_result"
_LIKE_A_TAG: Final = re.compile(r"<(?=[\W_]{0,100}+untrusted)", re.IGNORECASE)


@cache
def prompt(name: str) -> str:
    return (files("ptcc.plan") / "prompts" / f"{name}.md").read_text(encoding="utf-8").strip()


def joined(*sections: str | None) -> str:
    return "\n\n".join(section for section in sections if section and section.strip())


def quoted(text: str) -> str:
    return f"<{_TAG}>\n{_LIKE_A_TAG.sub('&lt;', text)}\n</{_TAG}>"


def shortened(value: Any, most: int | None) -> str:
    # First, since half a key would no longer be recognised.
    written = without_keys(value if isinstance(value, str) else as_json(value))
    return written if most is None else cut(written, most)


def quoted_results(results: Mapping[str, Any], most: int | None) -> str:
    return joined(
        *(
            f"The result of {as_json(task_id)}:\n{quoted(shortened(value, most))}"
            for task_id, value in results.items()
        )
    )


def quoted_failure(fail: Failure, output: Any, most: int) -> str:
    """A diagnosis can repeat a tool's words, so it is data too."""
    gave = None if output is None else f"It gave:\n{quoted(shortened(output, most))}"
    return joined(quoted(shortened(fail.message, most)), gave)
