"""Bounded programs over a folder of files. Only the names here are public."""

from ptcc.workspace.policy import WorkspacePolicy
from ptcc.workspace.results import WorkspaceStep
from ptcc.workspace.workspace import Workspace

__all__ = ["Workspace", "WorkspacePolicy", "WorkspaceStep"]
