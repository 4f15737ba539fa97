"""The system prompt and the first message.

The system prompt holds what is the same for every turn, so that a provider can cache it.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Final

from ptc_runtime.signatures.types import ANY
from ptcc.agent.feedback import progress
from ptcc.agent.inventory import data_inventory, tool_inventory
from ptcc.agent.language_spec import LanguageSpec, PromptContext, prompt_file, spec_text
from ptcc.agent.options import Options
from ptcc.agent.previews import as_mission, preview, untrusted
from ptcc.agent.templates import is_bulky
from ptcc.agent.workbench import Workbench

_LONGEST_LOGGED: Final = 200
_MOST_LOGGED: Final = 100
_CUT_SHORT: Final = "\n[cut short]"


@dataclass(frozen=True, slots=True)
class PromptPreview:
    """The first request, as the model would get it."""

    system: str
    user: str
    tools: list[dict[str, Any]]
    schema: dict[str, Any] | None


class Prompts:
    def __init__(self, options: Options, bench: Workbench, notes: Mapping[str, str]) -> None:
        """`notes` describe inputs."""
        self._options, self._bench, self._parts = options, bench, options.system_prompt
        if bench.trial:
            self.mission = options.mission.render(bench.inputs, lambda _: True)
        elif options.output == "ptc_lisp":
            self.mission = options.mission.render(bench.inputs, is_bulky)
        else:
            self.mission = options.mission.render(bench.inputs)
        layout = options.format_options
        sections = [(self._abilities(), True), (self._expected(), True)]
        if options.runs_programs:
            sections += [
                (data_inventory(bench.inputs, options.contract, notes), layout.context_in_system),
                (self._mission_log(), layout.mission_log_in == "system_prompt"),
            ]
        # A system prompt that is wholly the caller's leaves all this to the first message.
        ours = self._parts.whole is None
        self._in_system = [section for section, in_system in sections if in_system and ours]
        self._in_message = [section for section, in_system in sections if not (in_system and ours)]

    def system(self, context: PromptContext) -> str:
        spec = self._parts.language_spec
        return self._system(spec(context)) if callable(spec) else self._stable_system

    def first_message(self, status: str) -> str:
        options, bench = self._options, self._bench
        if options.output == "text":
            return _joined(*self._in_message, self.mission)
        defined = bench.memory and "Already defined: " + ", ".join(list(bench.memory)[:_MOST_LOGGED])
        mission = as_mission(self.mission)
        return _joined(
            *self._in_message, defined or "", mission, progress(options, bench.session.summaries, 0), status
        )

    @cached_property
    def _stable_system(self) -> str:
        return self._system(self._parts.language_spec)

    def _system(self, spec: Any) -> str:
        parts, most = self._parts, self._options.prompt_limit
        if (written := parts.whole) is None:
            language = self._usual_spec() if spec is None else spec_text(spec)
            reply = self._usual_format() if parts.output_format is None else parts.output_format
            written = _joined(parts.prefix, *self._role(), language, *self._in_system, reply, parts.suffix)
        if parts.transform is not None and not isinstance(written := parts.transform(written), str):
            raise TypeError(f"the system_prompt function must return a string, not {type(written).__name__}")
        if most is not None and len(written) > most:
            return (written[: max(most - len(_CUT_SHORT), 0)] + _CUT_SHORT)[:most]
        return written

    def _role(self) -> list[str]:
        options = self._options
        if options.output == "ptc_lisp":
            return [prompt_file("role"), prompt_file("untrusted")]
        wanted = {
            "text": True,
            "text_tools": bool(self._bench.native_tools),
            "text_compute": options.runs_programs,
            "untrusted": bool(self._bench.native_tools) or options.runs_programs,
        }
        return [prompt_file(name) for name, applies in wanted.items() if applies]

    def _usual_spec(self) -> str:
        options = self._options
        if options.output == "text":
            return prompt_file("reference") if options.runs_programs else ""
        if options.single_shot or self._bench.trial:
            return LanguageSpec.get("single_shot")
        return LanguageSpec.get("explicit_journal" if options.journaling else "explicit_return")

    def _usual_format(self) -> str:
        options = self._options
        if options.output == "text":
            return ""
        reply = prompt_file(f"format_{options.ptc_transport or 'content'}")
        return _joined(reply, prompt_file("format_thinking") * options.thinking)

    def _abilities(self) -> str:
        options, bench = self._options, self._bench
        if not options.runs_programs:
            return ""
        tools = bench.listed(bench.program_tools())
        exports = options.prelude and options.prelude.inventory()
        library = f"## Library\n\n{exports}" if exports else ""
        return _joined(prompt_file("compile") * bench.trial, tool_inventory(tools), library)

    def _expected(self) -> str:
        options = self._options
        if options.output == "text":
            schema = options.reply_schema
            shape = "" if schema is None else f"Answer with JSON alone, to this schema: {json.dumps(schema)}"
        elif options.json_schema is not None:
            shape = f"The answer must fit this JSON Schema: {json.dumps(options.json_schema)}"
        elif options.contract is None or options.contract.signature.result == ANY:
            shape = ""
        else:
            shape = f"The answer must have the type `{options.contract.signature.result}`."
        notes = "\n".join(f"- `{name}`: {note}" for name, note in options.field_descriptions.items())
        return _joined("## The answer", shape, notes) if shape or notes else ""

    def _mission_log(self) -> str:
        if not (journal := self._bench.session.journal):
            return ""
        lines = [
            f"{preview(identifier, _LONGEST_LOGGED, 1)}: {preview(result, _LONGEST_LOGGED, 5)}"
            for identifier, result in list(journal.items())[-_MOST_LOGGED:]
        ]
        lines += [f"and {len(journal) - _MOST_LOGGED:,} earlier ones"] * (len(journal) > _MOST_LOGGED)
        return _joined("## Mission log", "These tasks are done.", untrusted("journal", "\n".join(lines)))


def _joined(*sections: str) -> str:
    return "\n\n".join(filter(None, sections))
