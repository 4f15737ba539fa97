"""The system prompt and the first message.

The system prompt holds what is the same for every turn, so that a provider can cache it.
"""

import json
from dataclasses import dataclass
from typing import Any, Final

from ptc_runtime.locks import cached_property
from ptc_runtime.signatures.notes import result_notes
from ptc_runtime.signatures.types import ANY, OneOf
from ptcc.agent.feedback import progress
from ptcc.agent.language_spec import LanguageSpec, PromptContext, spec_text
from ptcc.agent.options import PromptOptions, TaskOptions, TurnOptions
from ptcc.agent.runner import ProgramRunner
from ptcc.agent.templates import is_bulky
from ptcc.codemode.inventory import joined, library_inventory, prompt_file, tool_inventory
from ptcc.codemode.previews import as_mission, preview, untrusted
from ptcc.codemode.samples import data_inventory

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
    def __init__(
        self, task: TaskOptions, turns: TurnOptions, options: PromptOptions, runner: ProgramRunner
    ) -> None:
        self._task, self._turns, self._options, self._runner = task, turns, options, runner
        self._parts, layout, inputs = options.system_prompt, options.format_options, runner.inputs
        by_name = is_bulky if turns.output == "ptc_lisp" else lambda _: False
        self.mission = task.prompt_template.render(inputs, (lambda _: True) if runner.compiling else by_name)
        sections = [(self._tools_and_library(), True), (self._answer_section(), True)]
        if turns.runs_programs:
            sections += [
                (data_inventory(inputs, task.contract, task.context_descriptions), layout.context_in_system),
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
        if self._turns.output == "text":
            return joined(*self._in_message, self.mission)
        names = ", ".join(list(self._runner.memory)[:_MOST_LOGGED])
        plan = progress(self._options, self._runner.session.summaries, 0)
        defined = names and f"Already defined: {names}"
        return joined(*self._in_message, defined, as_mission(self.mission), plan, status)

    @cached_property
    def _stable_system(self) -> str:
        return self._system(self._parts.language_spec)

    def _system(self, spec: Any) -> str:
        parts, most = self._parts, self._options.prompt_limit
        if (written := parts.whole) is None:
            language = self._usual_spec() if spec is None else spec_text(spec)
            reply = self._usual_format() if parts.output_format is None else parts.output_format
            written = joined(parts.prefix, *self._role(), language, *self._in_system, reply, parts.suffix)
        if parts.transform is not None and not isinstance(written := parts.transform(written), str):
            raise TypeError(f"the system_prompt function must return a string, not {type(written).__name__}")
        if most is not None and len(written) > most:
            return (written[: max(most - len(_CUT_SHORT), 0)] + _CUT_SHORT)[:most]
        return written

    def _role(self) -> list[str]:
        if self._turns.output == "ptc_lisp":
            return [prompt_file("role"), prompt_file("untrusted")]
        wanted = {
            "text": True,
            "text_tools": bool(self._runner.native_tools),
            "text_compute": self._turns.runs_programs,
            "untrusted": bool(self._runner.native_tools) or self._turns.runs_programs,
        }
        return [prompt_file(name) for name, applies in wanted.items() if applies]

    def _usual_spec(self) -> str:
        if self._turns.output == "text":
            return prompt_file("reference") if self._turns.runs_programs else ""
        if self._turns.single_shot or self._runner.compiling:
            return LanguageSpec.get("single_shot")
        return LanguageSpec.get("explicit_journal" if self._options.journaling else "explicit_return")

    def _usual_format(self) -> str:
        if self._turns.output == "text":
            return ""
        reply = prompt_file(f"format_{self._turns.ptc_transport or 'content'}")
        return joined(reply, prompt_file("format_thinking") if self._options.thinking else "")

    def _tools_and_library(self) -> str:
        runner, prelude = self._runner, self._runner.options.prelude
        if not self._turns.runs_programs:
            return ""
        tools = runner.listed(runner.program_tools())
        # A model with one program to write cannot search first.
        can_search = not (self._turns.single_shot or runner.compiling)
        listing = tool_inventory(tools, self._options.format_options.tools_max_chars if can_search else None)
        return joined(prompt_file("compile") if runner.compiling else "", listing, library_inventory(prelude))

    def _answer_section(self) -> str:
        task = self._task
        if self._turns.output == "text":
            schema = task.reply_schema
            shape = "" if schema is None else f"Answer with JSON alone, to this schema: {json.dumps(schema)}"
            if (
                schema is None
                and task.contract
                and isinstance(result := task.contract.signature.result, OneOf)
            ):
                shape = (
                    f"Answer with one of these alone, with no quotes: {', '.join(map(str, result.choices))}"
                )
        elif task.json_schema is not None:
            shape = f"The answer must fit this JSON Schema: {json.dumps(task.json_schema)}"
        elif task.contract is None or task.contract.signature.result == ANY:
            shape = ""
        else:
            shape = f"The answer must have the type `{task.contract.signature.result}`."
        described = result_notes(task.signature) | task.field_descriptions
        notes = "\n".join(f"- `{name}`: {note}" for name, note in described.items())
        return joined("## The answer", shape, notes) if shape or notes else ""

    def _mission_log(self) -> str:
        if not (journal := self._runner.session.journal):
            return ""
        lines = [
            f"{preview(identifier, _LONGEST_LOGGED, 1)}: {preview(result, _LONGEST_LOGGED, 5)}"
            for identifier, result in list(journal.items())[-_MOST_LOGGED:]
        ]
        if len(journal) > _MOST_LOGGED:
            lines.append(f"and {len(journal) - _MOST_LOGGED:,} earlier ones")
        return joined("## Mission log", "These tasks are done.", untrusted("journal", "\n".join(lines)))
