"""The ways for a model to use tools. Each holds one conversation, and `say` takes one turn of the user's."""

import asyncio
import json
from ast import literal_eval
from contextlib import suppress

import ptcc
from ptcc.llm import complete

_MODELS_OWN_FAULTS = ("cut_off", "empty_reply", "refused")


class PlainCalls:
    """The provider's own tool calls, with none of ptcc's prompts or checks."""

    def __init__(self, llm, world, max_steps):
        self._llm, self._world, self._max_steps = llm, world, max_steps
        self.messages = []

    def say(self, message):
        self.messages.append({"role": "user", "content": message})
        for step in range(1, self._max_steps + 1):
            request = ptcc.LLMRequest(messages=self.messages, tools=self._world.tools, turn=step)
            try:
                reply = asyncio.run(complete(self._llm, request))
            except ptcc.LLMError as error:
                if error.cause in _MODELS_OWN_FAULTS:
                    return
                raise
            self.messages.append(reply.as_message())
            if not reply.tool_calls:
                return
            for call in reply.tool_calls:
                self.messages.append(call.answer(call.error or self._world.call(call.name, call.args)))


class Code:
    """A chat with a `SubAgent`, with its usual prompts."""

    def __init__(self, llm, world, max_steps):
        self._agent = ptcc.SubAgent(
            "Help the user", llm=llm, max_turns=max_steps, limits=ptcc.Limits(timeout=60)
        )
        self._world, self._memory = world, None
        self.messages = []

    def say(self, message):
        tools = {tool["name"]: self._tool(**tool) for tool in self._world.tools}
        step = self._agent.chat(message, self.messages, tools=tools, memory=self._memory)
        self.messages, self._memory = step.messages, step.memory
        if (
            step.fail
            and step.fail.reason == "llm_error"
            and step.fail.details["cause"] not in _MODELS_OWN_FAULTS
        ):
            raise ptcc.LLMError(step.fail.details["cause"], step.fail.message)

    def _tool(self, name, description, parameters):
        signature = ptcc.Signature.from_json_schema(input=parameters)
        return ptcc.Tool(lambda **args: _data(self._world.call(name, args)), signature, description)


def _data(result):
    """BFCL writes a dict as JSON, and any other value as Python prints it."""
    for parse in (json.loads, literal_eval):
        with suppress(ValueError, SyntaxError):
            return parse(result)
    return result


WAYS = {"calls": PlainCalls, "code": Code, "grammar": Code}


def playing(task, *, idle=False):
    """A scripted model that makes the task's right calls, or with `idle` makes none."""
    turns = iter(range(len(task.truth)))

    def model(request):
        calls = [] if idle or request.turn > 1 else list(task.right_calls(next(turns)))
        if request.tools:
            return ptcc.LLMResponse("" if calls else "Done.", [ptcc.LLMToolCall(*call) for call in calls])
        forms = [*(f"(tool/{name} {_lisp(args)})" for name, args in calls), '(return "Done.")']
        return ptcc.LLMResponse("\n".join(["```clojure", *forms, "```"]))

    return model


def _lisp(value):
    if isinstance(value, dict):
        return "{" + " ".join(f":{key} {_lisp(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + " ".join(map(_lisp, value)) + "]"
    return "nil" if value is None else json.dumps(value)
