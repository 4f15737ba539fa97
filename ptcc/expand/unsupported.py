"""What to write in place of the parts of Clojure that stay out."""

from typing import Final

from ptc_runtime.registry import CORE, full_namespace, split_name

_ADVICE: Final = {
    "atom swap! reset! deref ref alter dosync volatile! vswap! vreset! agent send set! compare-and-set! "
    "with-local-vars swap-vals! reset-vals!": "there is no mutable state: carry it with `reduce` or `loop`",
    "transient persistent! conj! assoc! dissoc! disj! pop!": "use `conj` and `assoc`, which are as quick here",
    "defmacro macroexpand macroexpand-1 gensym": "there are no macros: write a function with `defn`",
    "eval load-string load-file resolve ns-resolve": "code cannot be made at run time: look a function up in a map",
    "read-string clojure.edn/read-string": "use `json/parse-string`, `parse-long` or `parse-double`",
    "slurp spit read-line with-open line-seq file-seq": "there is no I/O: read `data/` inputs or call a `tool/`",
    "defmulti defmethod defprotocol extend-type extend-protocol reify proxy": "dispatch with `case` or `cond`",
    "defrecord deftype defstruct": "use a plain map",
    "binding with-redefs alter-var-root": "pass the value as an argument, or bind it with `let`",
    "future promise deliver pvalues Thread/sleep": "use `pmap` or `pcalls` to overlap tool calls",
    "delay force": "use a function of no arguments, with `memoize` if it is costly",
    "with-out-str": "build the text with `str`, `format` or `str/join`",
    "time": "subtract two readings of `(System/currentTimeMillis)`",
    "class": "use `type`, or a predicate such as `string?`",
    "new . .. memfn": "only the listed Java-shaped functions exist: call one as `(.method x)` or `(Class/name x)`",
    "StringBuilder.": "build the text with `str` or `str/join`",
    "catch finally": "it must stand directly inside `try`",
    "use in-ns refer": "write `(require '[clojure.string :as str])`, or use `str/` as it is",
    "to-array into-array make-array aget aset int-array long-array double-array": "use a vector, with `nth` and `assoc`",
}
_BY_NAME: Final = {name: advice for names, advice in _ADVICE.items() for name in names.split()}


def advice_on(name: str) -> str | None:
    namespace, bare = split_name(name)
    if advice := _BY_NAME.get(bare if namespace and full_namespace(namespace) == CORE else name):
        return advice
    if name.startswith(("java.", "javax.")) or (name.endswith(".") and len(name) > 1):
        return 'only the listed Java-shaped functions exist; `(apropos "word")` finds them'
    return None
