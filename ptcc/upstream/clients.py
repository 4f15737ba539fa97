"""What Claude Desktop, Cursor and VS Code write in their files, in the terms of ptcc's settings."""

import json
import os
import re
import shlex
import shutil
from pathlib import Path
from typing import Any, Final

from ptcc.upstream.secrets import Secrets

_INPUT: Final = re.compile(r"\$\{input:([^}]+)\}")
_OF_THE_EDITOR: Final = re.compile(r"\$\{(?:config|command|workspaceFolder):[^}]*\}")
_CURSOR_AUTH: Final = {"CLIENT_ID": "client_id", "CLIENT_SECRET": "client_secret"}


def with_mcp_servers(raw: dict[str, Any]) -> dict[str, Any]:
    """VS Code has `servers` in `mcp.json`, and the same under `mcp` in `settings.json`."""
    if raw.keys() & {"upstreams", "mcpServers"}:
        return raw
    section = raw["mcp"] if isinstance(raw.get("mcp"), dict) else raw
    if "servers" not in section:
        raise ValueError("the configuration must be an object with `upstreams`, `mcpServers` or `servers`")
    return raw | {"mcpServers": section["servers"], "inputs": section.get("inputs", [])}


def is_disabled(entry: Any) -> bool:
    return isinstance(entry, dict) and (entry.get("disabled") is True or entry.get("enabled") is False)


class ClientFile:
    """`folder` holds the file."""

    def __init__(self, raw: dict[str, Any], folder: Path, secrets: Secrets) -> None:
        self._secrets = secrets
        self._is_in_project = folder.name in (".vscode", ".cursor")
        self._workspace = folder.parent if self._is_in_project else folder
        inputs = raw["inputs"] if isinstance(raw.get("inputs"), list) else []
        self._inputs = {str(each.get("id")): each for each in inputs if isinstance(each, dict)}
        secrets.variables |= {
            "workspaceFolder": str(self._workspace),
            "workspaceFolderBasename": self._workspace.name,
            "userHome": os.path.expanduser("~"),
            "pathSeparator": os.sep,
            "/": os.sep,
        }

    def entry(self, written: Any) -> dict[str, Any]:
        """Raises `ValueError`."""
        if not isinstance(written, dict):
            raise ValueError("it must be an object")
        entry = {key: value for key, value in written.items() if value is not None}
        text = json.dumps(entry, default=str, ensure_ascii=False)
        if unknown := _OF_THE_EDITOR.search(text):
            raise ValueError(f"only the editor knows the value of {unknown[0]}")
        for name in _INPUT.findall(text):
            self._secrets.variables[f"input:{name}"] = self._input(name)
        if "serverUrl" in entry:
            entry.setdefault("url", entry.pop("serverUrl"))
        if isinstance(auth := entry.get("auth"), dict):
            entry["oauth"] = {_CURSOR_AUTH.get(key, key): value for key, value in auth.items()}
            del entry["auth"]
        if isinstance(entry.get("command"), str):
            self._adapt_command(entry)
        return entry

    def _input(self, name: str) -> str:
        """The editor would ask its user."""
        about, variable = self._inputs.get(name, {}), re.sub(r"\W", "_", name).upper()
        value = self._secrets.declared.get(name) or os.environ.get(variable) or about.get("default")
        if not isinstance(value, str):
            raise ValueError(f"the input `{name}` needs a value: set the environment variable {variable}")
        if about.get("password") is True:
            self._secrets.add(value)
        return value

    def _adapt_command(self, entry: dict[str, Any]) -> None:
        first, *rest = entry["command"].split() or [""]
        if rest and "args" not in entry and shutil.which(first) and not shutil.which(entry["command"]):
            entry["command"], *entry["args"] = shlex.split(entry["command"], posix=os.name == "posix")
        if isinstance(env := entry.get("env", {}), dict):
            written = {name: value for name, value in env.items() if value is not None}
            entry["env"] = self._env_file(entry.get("envFile")) | {
                name: json.dumps(value) if isinstance(value, int | float) else value
                for name, value in written.items()
            }
        if self._is_in_project and self._workspace != Path.home() and "cd" not in entry:
            entry["cwd"] = str(self._workspace / self._secrets.expand(str(entry.get("cwd", ""))))

    def _env_file(self, written: Any) -> dict[str, str]:
        if not isinstance(written, str):
            return {}
        from dotenv import dotenv_values

        if not (path := self._workspace / os.path.expanduser(self._secrets.expand(written))).is_file():
            raise ValueError(f"its `envFile` {path} does not exist")
        values = dotenv_values(path, encoding="utf-8-sig")
        return {name: value for name, value in values.items() if value is not None}
