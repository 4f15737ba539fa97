"""Agents: a model writes programs, and the compiler checks and runs them. Only the names here are public."""

from ptcc.agent.budget import Budget
from ptcc.agent.compiled import CompiledAgent
from ptcc.agent.journal import JournalFile
from ptcc.agent.language_spec import LanguageSpec, Profile, PromptContext
from ptcc.agent.prompting import PromptPreview
from ptcc.agent.results import AgentStep, AgentUsage, ChatStep, Turn
from ptcc.agent.subagent import SubAgent

__all__ = [
    "AgentStep",
    "AgentUsage",
    "Budget",
    "ChatStep",
    "CompiledAgent",
    "JournalFile",
    "LanguageSpec",
    "Profile",
    "PromptContext",
    "PromptPreview",
    "SubAgent",
    "Turn",
]
