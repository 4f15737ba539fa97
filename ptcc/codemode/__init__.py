"""Code mode: what a model is told, and how its programs are run. Only the names here are public."""

from ptcc.codemode.mode import CodeMode, CodeModeStep

__all__ = ["CodeMode", "CodeModeStep"]
