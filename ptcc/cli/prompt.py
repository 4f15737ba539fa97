"""Line editing for `ptcc repl` on a terminal."""

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Final

from prompt_toolkit import PromptSession
from prompt_toolkit.completion import WordCompleter
from prompt_toolkit.history import FileHistory, History, InMemoryHistory
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.layout.processors import HighlightMatchingBracketProcessor

from ptc_runtime.registry import FORMS, NAMESPACE_ALIASES, REGISTRY, Builtin

_GREETING: Final = 'PTC-Lisp. Tab completes, (doc name) explains, (apropos "word") searches, Ctrl-D leaves.'
_NAME: Final = re.compile(r"""[^\s,()\[\]{}";'#]+""")


def typed_entries(own_names: Callable[[], list[str]], is_finished: Callable[[str], bool]) -> Iterator[str]:
    """Until Ctrl-D. `own_names` gives what to complete, beside the language's names."""
    keys = KeyBindings()

    @keys.add("enter")
    def submit_or_continue(event: KeyPressEvent) -> None:
        buffer = event.current_buffer
        if "\n" not in buffer.document.text_after_cursor.rstrip() and is_finished(buffer.text):
            buffer.validate_and_handle()
        else:
            buffer.newline()

    session = PromptSession[str](
        "ptcc> ",
        multiline=True,
        prompt_continuation="  ... ",
        key_bindings=keys,
        history=_history(),
        completer=completer(own_names),
        complete_while_typing=False,
        input_processors=[HighlightMatchingBracketProcessor()],
    )
    print(_GREETING)
    while True:
        try:
            entry = session.prompt()
        except KeyboardInterrupt:
            continue
        except EOFError:
            return
        word = entry.strip("() \n")
        if word not in ("help", "exit", "quit") or word in own_names():
            yield entry
        elif word == "help":
            print(_GREETING)
        else:
            return


def completer(own_names: Callable[[], list[str]]) -> WordCompleter:
    language = _language()
    return WordCompleter(lambda: sorted({*own_names(), *language}), meta_dict=language, pattern=_NAME)


def _language() -> dict[str, str]:
    """Each name that a program can write, with its doc."""
    docs = {name: form.doc for name, form in FORMS.items()}
    for name, record in REGISTRY.items():
        if not (isinstance(record, Builtin) and record.hidden):
            namespace, _, bare = name.partition("/")
            aliased = [f"{alias}/{bare}" for alias, full in NAMESPACE_ALIASES.items() if full == namespace]
            docs |= dict.fromkeys([name, *aliased], record.doc)
    return docs


def _history() -> History:
    try:
        path = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state", "ptcc", "history")
        path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        path.open("ab").close()
    except (OSError, RuntimeError):  # no home directory, or one that is read-only
        return InMemoryHistory()
    return FileHistory(path)
