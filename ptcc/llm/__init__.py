"""Models: functions, and providers by name. Only the names that `ptcc` itself exports are public."""

from ptcc.llm.calling import LLM, OnChunk, check_llm, complete, model_name
from ptcc.llm.errors import LLMError
from ptcc.llm.messages import LLMRequest, LLMResponse, LLMToolCall, Message
from ptcc.llm.model import Model
from ptcc.llm.retry import LLMRetry
from ptcc.llm.scripted import ScriptedLLM

__all__ = [
    "LLM",
    "LLMError",
    "LLMRequest",
    "LLMResponse",
    "LLMRetry",
    "LLMToolCall",
    "Message",
    "Model",
    "OnChunk",
    "ScriptedLLM",
    "check_llm",
    "complete",
    "model_name",
]
