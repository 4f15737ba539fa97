"""The tools of `builtin_tools=["grep"]`. They are programs, so that a costly pattern meets the limits."""

from typing import Any, Final

from ptc_runtime import Limits, Tool
from ptcc.api import run

_MATCHING: Final = """
(def lines (str/split-lines data/text))
(def pattern (re-pattern (str "(?i)" data/pattern)))
"""
_GREP: Final = _MATCHING + "(filter #(re-find pattern %) lines)"
_GREP_N: Final = (
    _MATCHING
    + """
(def hits (take 100 (filter #(re-find pattern (nth lines %)) (range (count lines)))))
(def hit? (set hits))
(defn around [index] (range (max 0 (- index data/context)) (min (count lines) (+ index data/context 1))))
(for [index (sort (set (mapcat around hits)))]
  {:line (inc index) :text (nth lines index) :match (contains? hit? index)})
"""
)


def grep_tools(limits: Limits) -> dict[str, Tool]:
    def search(source: str, **inputs: Any) -> Any:
        step = run(source, inputs, limits=limits)
        if step.fail is not None:
            raise ValueError(step.fail.message.partition("\n")[0])
        return step.value

    def grep(pattern: str, text: str) -> Any:
        """The lines of `text` that match the regex, in any case."""
        return search(_GREP, pattern=pattern, text=text)

    def grep_n(pattern: str, text: str, context: int = 0) -> Any:
        """The first 100 matching lines with their numbers, and `context` lines on each side of them."""
        return search(_GREP_N, pattern=pattern, text=text, context=max(context, 0))

    return {
        "grep": Tool(grep, "[:string]", expose="both"),
        "grep-n": Tool(grep_n, "[{line :int, text :string, match :bool}]", expose="both"),
    }
