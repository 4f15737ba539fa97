"""What to write in place of the parts of Clojure that stay out."""

import re
from collections.abc import Callable
from typing import Final

from ptc_runtime.registry import CORE, full_namespace, split_name

_ADVICE: Final = {
    "there is no mutable state: carry it with `reduce` or `loop`": """
        atom swap! reset! deref swap-vals! reset-vals! compare-and-set! set! volatile! volatile? vswap!
        vreset! ref ref-history-count ref-max-history ref-min-history ref-set alter commute ensure
        dosync sync io! locking with-local-vars var-get var-set add-watch remove-watch get-validator
        set-validator! agent agent-error agent-errors restart-agent shutdown-agents clear-agent-errors
        set-agent-send-executor! set-agent-send-off-executor! send send-off send-via await await1
        await-for error-handler error-mode set-error-handler! set-error-mode! release-pending-sends
        alter-meta! reset-meta!""",
    "there are no macros: write a function with `defn`": """
        defmacro definline macroexpand macroexpand-1 clojure.walk/macroexpand-all gensym destructure
        unquote unquote-splicing seq-to-map-for-destructuring special-symbol?""",
    "code cannot be made at run time: look a function up in a map": """
        eval compile load load-file load-reader load-string loaded-libs resolve ns-resolve
        requiring-resolve find-var intern add-classpath""",
    "use `read-string` on a string": """
        read read+string clojure.edn/read with-in-str reader-conditional reader-conditional?
        tagged-literal tagged-literal? default-data-readers""",
    "there is no I/O: read `data/` inputs or call a `tool/`": """
        slurp spit read-line with-open line-seq file-seq resultset-seq xml-seq PrintWriter-on
        clojure.java.io/ clojure.java.shell/ System/getenv System/getProperty""",
    "use `println`, or `format` and `str/join` to build text": """
        tap> add-tap remove-tap print-method print-dup print-ctor print-simple
        clojure.pprint/print-table clojure.pprint/cl-format clojure.walk/postwalk-demo
        clojure.walk/prewalk-demo char-escape-string char-name-string""",
    "dispatch with `case`, `cond` or `defmulti`": """
        find-protocol-method get-method prefer-method remove-method methods prefers
        remove-all-methods defprotocol definterface extend extend-protocol extend-type extends?
        extenders satisfies? find-protocol-impl reify proxy proxy-call-with-super proxy-mappings
        proxy-name proxy-super construct-proxy init-proxy update-proxy get-proxy-class gen-class
        gen-interface derive underive isa? make-hierarchy parents ancestors descendants""",
    "use a plain map": "deftype defstruct create-struct struct struct-map accessor bean HashMap.",
    "pass the value as an argument, or bind it with `let`": """
        binding with-redefs with-redefs-fn with-bindings with-bindings* alter-var-root bound-fn
        bound-fn* get-thread-bindings pop-thread-bindings push-thread-bindings""",
    "use `(or name default)`, in which a name with no value is nil": "bound? thread-bound?",
    "use `pmap` or `pcalls` to overlap tool calls": """
        future future-call future-cancel future-cancelled? future-done? future? promise deliver pvalues
        seque Thread/sleep""",
    "use a function of no arguments, with `memoize` if it is costly": "delay delay? force realized?",
    "subtract two readings of `(System/currentTimeMillis)`": "time",
    "end the program with `return` or `fail`": "System/exit",
    "use `type`, or a predicate such as `string?`": """
        String Long Integer Double Number Boolean class? cast bases supers uri? simple-symbol?
        qualified-symbol? .getClass .getName .getSimpleName""",
    "build the text with `str` or `str/join`": "StringBuilder. StringBuffer. .append",
    "it must stand directly inside `try`": "catch finally",
    "write `(require '[clojure.string :as str])`, or use `str/` as it is": """
        in-ns refer refer-clojure alias create-ns remove-ns find-ns the-ns ns-aliases ns-imports
        ns-interns ns-map ns-refers ns-unalias ns-unmap""",
    "use a vector, with `nth`, `assoc` and `conj`": """
        boolean-array byte-array char-array double-array float-array int-array long-array make-array
        object-array short-array to-array-2d aget aset aset-boolean aset-byte aset-char aset-double
        aset-float aset-int aset-long aset-short aclone alength amap areduce booleans bytes chars
        doubles floats ints longs shorts vector-of ArrayList.""",
    "use `seq`, `first` and `rest`": """
        chunk chunk-append chunk-buffer chunk-cons chunk-first chunk-next chunk-rest chunked-seq?
        enumeration-seq""",
    "use `re-find`, `re-matches` or `re-seq`, which give every group by its position, named or not": """
        re-matcher re-groups .matcher .group .find""",
    "there are no ratios: `/` gives a float, and `quot` and `rem` divide integers": """
        numerator denominator rationalize""",
    'round with `.setScale`, or write the digits with `(format "%,.2f" x)`': """
        .setRoundingMode .setGroupingUsed .setMaximumFractionDigits .setMinimumFractionDigits""",
    "use `URI/create`": "URL.",
    "use the value itself, since any value can be a key": """
        hash hash-ordered-coll hash-unordered-coll hash-combine mix-collection-hash .hashCode""",
    "use `+`, `-`, `*`, `quot`, `rem` or `int`": """
        unchecked-add-int unchecked-byte unchecked-char unchecked-dec-int unchecked-divide-int
        unchecked-inc-int unchecked-multiply-int unchecked-negate-int unchecked-remainder-int
        unchecked-short unchecked-subtract-int""",
    "use `ex-message`, `ex-data` and `ex-cause`": "Throwable->map StackTraceElement->vec .printStackTrace",
    "use `>`, or `#(compare %2 %1)` for other values than numbers": "Comparator/ Collections/reverseOrder",
    "use `LocalDate`, or `Instant` for a date with a time": "Calendar/",
    "a formatter works in UTC, unless `.withZone` gives it another zone": ".setTimeZone TimeZone/",
    "use `repeat`": "replicate",
    "use `keyword`": "find-keyword",
    "use `inst-ms`": "inst-ms*",
}
"""A name that ends in `/` stands for a whole namespace or class."""
_BY_NAME: Final = {name: advice for advice, names in _ADVICE.items() for name in names.split()}
_OF_OTHER_LANGUAGES: Final = {
    "`nil`": "null None NULL undefined",
    "`true`": "True TRUE",
    "`false`": "False FALSE",
    "`not=`": "!= !== <> /=",
    "`=`": "=== eq equal equal? eq? equals",
    "`and`": "&&",
    "`or`": "||",
    "`not`": "!",
    "`count`": "len length",
    "`fn`, as in `(fn [x] ...)`": "lambda function =>",
    "`def` for a value, or `defn` for a function": "define defun defvar setq setf const",
    "`:else` in `cond`, and nothing before the last branch of `if`": "else otherwise",
    "`cond`": "elif elseif else-if switch",
    "`do`": "begin progn",
    "`map`, `for` or `doseq`": "foreach for-each forEach mapcar",
    "`conj`, or `concat` for two collections": "append push",
    "`first`": "car",
    "`rest`": "cdr",
    "`sort` or `sort-by`": "sorted",
    "`distinct`": "unique uniq",
    "`map-indexed`": "enumerate",
    "`(map vector a b)`": "zip",
    "`str`": "to-string toString",
    "`println`": "console.log display puts echo",
}
_EQUIVALENTS: Final = {name: ours for ours, names in _OF_OTHER_LANGUAGES.items() for name in names.split()}
_FIELD_PATH: Final = re.compile(r"(%\d?|[a-z_][\w-]*)((?:\.[a-z_][\w-]*)+)")
_DYNAMIC_VAR: Final = re.compile(r"\*[a-z][a-z-]*\*|\*e")


def is_java_shaped(name: str) -> bool:
    namespace = split_name(name)[0] or ""
    return (
        name[0] == "." or name[-1] == "." or name.startswith(("java.", "javax.")) or namespace[:1].isupper()
    )


def advice_on(name: str) -> str | None:
    namespace, bare = split_name(name)
    if namespace is None:
        name = full_namespace(name) if "." in name else name
    else:
        name = bare if full_namespace(namespace) == CORE else f"{full_namespace(namespace)}/{bare}"
    if _DYNAMIC_VAR.fullmatch(name):
        return "there are no dynamic vars: pass the value as an argument, or bind it with `let`"
    return _BY_NAME.get(name) or _BY_NAME.get(f"{split_name(name)[0]}/")


def translation_of(name: str, is_bound: Callable[[str], bool]) -> str | None:
    """The hint for a name that comes from another language."""
    if name in _EQUIVALENTS:
        return f"Clojure has {_EQUIVALENTS[name]}"
    if name.endswith("'"):
        return "text needs double quotes around it"
    if (path := _FIELD_PATH.fullmatch(name)) and (is_bound(path[1]) or path[1][0] == "%"):
        keys = path[2].replace(".", " :").strip()
        return (
            f"read a field as `(get-in {path[1]} [{keys}])`"
            if " " in keys
            else f"read a field as `({keys} {path[1]})`"
        )
    return None
