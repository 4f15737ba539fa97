"""Fuzzes the reader, and the expander with whatever it reads.

    python tests/fuzz/reader.py -max_total_time=600 -timeout=10 CORPUS_DIRECTORY

Any text must give forms that lie within it, or a refusal that says where it went wrong.
"""

import sys
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["parsimonious", "ptcc.compiler.syntax", "ptcc.compiler.expand"]):
    from ptc_runtime.text.source import LINE_BREAK
    from ptcc.compiler.diagnostics import Refusal
    from ptcc.compiler.expand import expand
    from ptcc.compiler.syntax.reader import read

SEEDS = [
    '[nil true -1 0x1F 017 2r101 1/2 1e3M 7N ##Inf :a ::b/c "\\u00e9\\101\\n" \\a \\newline \\o101 \\u0041]',
    '#!ptcc\n^:private #_ #_ a b \'(x #\'y) #{1} #"\\d+(?<n>a)" #inst "2024-01-02" ; note\r\n',
    "(#(+ % %2 %&) 1 2)",
    "(let [{:keys [a] [b & c] :v :or {a 1} :as m} {:v [1]}] (for [x c :when x :let [y x] :while y] [a b m]))",
    '(defn f "doc" ([] 0) ([x & {:keys [k]}] (loop [n x] (if (pos? n) (recur (dec n)) k)))) (f 2 :k 1)',
    "(try (case 1 (1 2) (cond-> 1 true inc) (condp = 1 2 :>> inc 3)) (catch Exception e e) (finally 1))",
    '(ns a (:require [clojure.string :as s])) (letfn [(g [x] (some->> x (s/join ",")))] (as-> [1] v (g v)))',
]


def check_place(at, text):
    lines = LINE_BREAK.split(text)
    assert 1 <= at.line <= len(lines)
    assert 1 <= at.column <= len(lines[at.line - 1]) + 1


def fuzz(data):
    text = data.decode(errors="surrogateescape")
    try:
        forms = read(text)
        places = [*(form.at for form in forms), *expand(forms, frozenset())[1]]
    except Refusal as refusal:
        places = [refusal.diagnostic]
    for place in places:
        check_place(place, text)


if __name__ == "__main__":
    corpus = Path(sys.argv[-1])
    corpus.mkdir(exist_ok=True)
    for number, seed in enumerate(SEEDS):
        (corpus / f"seed-{number}").write_text(seed)
    atheris.Setup(sys.argv, fuzz)
    atheris.Fuzz()
