"""Special forms and macros."""

from ptc_runtime.registry import FORMS, SpecialForm

_TOPICS = {
    "definitions": [
        ("(def name doc? value)", "Sets a definition, which is kept in memory if the run succeeds."),
        ("(defonce name value)", "Like `def`, unless the name has a value already."),
        ("(defn name doc? [params] body...)", "Defines a function. Takes several arities, as `fn` does."),
        ("(defn- name doc? [params] body...)", "The same as `defn`."),
        ("(defmulti name doc? dispatch options...)", "Defines a function that picks a method by `dispatch`."),
        (
            "(defmethod name value [params] body...)",
            "Gives a `defmulti` its method for a value, or `:default`.",
        ),
        ("(defrecord Name [fields])", "Defines `->Name`, `Name.` and `map->Name`, which make plain maps."),
        ("(declare names...)", "Does nothing: a function can use a name that is defined after it."),
        ("(var name)", "The value of a name. Also written `#'name`."),
        ("(ns name clauses...)", "Takes the aliases from its `:require` clauses."),
        ("(require specs...)", "Gives a built-in namespace an alias, or refers some of its names."),
        ("(use specs...)", "Like `require`, and refers all the names, or those after `:only`."),
        ("(import classes...)", "Does nothing: the supported Java classes need no import."),
    ],
    "bindings and functions": [
        ("(let [pattern value ...] body...)", "Binds names in turn, taking vectors and maps apart."),
        ("(fn name? [params] body...)", "A function. For several arities, put each in a list."),
        ("(letfn [(name [params] body...) ...] body...)", "Binds functions that can call one another."),
        ("(loop [pattern value ...] body...)", "Like `let`, and a target for `recur`."),
        ("(recur values...)", "Starts the nearest `loop` or function again. Only in tail position."),
        ("(quote form)", "The form as data. Also written `'form`."),
    ],
    "conditions": [
        ("(if test then else?)", "Only nil and false are false."),
        ("(if-not test then else?)", "`if` with the branches swapped."),
        ("(if-let [pattern value] then else?)", "Binds the value if it is true."),
        ("(if-some [pattern value] then else?)", "Binds the value if it is not nil."),
        ("(when test body...)", "The body if the test is true, or else nil."),
        ("(when-not test body...)", "The body if the test is false, or else nil."),
        ("(when-let [pattern value] body...)", "`if-let` with a body and no else."),
        ("(when-some [pattern value] body...)", "`if-some` with a body and no else."),
        ("(when-first [pattern coll] body...)", "Binds the first item, if there is one."),
        ("(cond test result ...)", "The result after the first true test, or nil."),
        ("(condp pred value test result ... default?)", "Tries `(pred test value)`. Takes `:>> f` too."),
        ("(case value constant result ... default?)", "Matches constants; a list gives alternatives."),
        ("(and forms...)", "The first false value, or else the last."),
        ("(or forms...)", "The first true value, or else the last. A name with no value counts as nil."),
        ("(instance? Class value)", "Tests for a common Java class, such as `String` or `Long`."),
    ],
    "threading": [
        ("(-> value forms...)", "Passes the value on as each form's first argument."),
        ("(->> value forms...)", "Passes the value on as each form's last argument."),
        ("(as-> value name forms...)", "Binds the name to the value, then to each form's result."),
        ("(cond-> value test form ...)", "`->` through the forms whose tests are true."),
        ("(cond->> value test form ...)", "`->>` through the forms whose tests are true."),
        ("(some-> value forms...)", "`->` that stops at nil."),
        ("(some->> value forms...)", "`->>` that stops at nil."),
        ("(doto value forms...)", "Gives the value to each form as its first argument, then returns it."),
    ],
    "iteration": [
        ("(for [pattern coll ...] body...)", "A vector of results. Takes `:let`, `:when` and `:while`."),
        ("(doseq [pattern coll ...] body...)", "Like `for`, for effects. Gives nil."),
        ("(dotimes [name n] body...)", "Runs the body with the name bound to 0, 1, ... below n."),
        ("(while test body...)", "Runs the body for as long as the test is true."),
        ("(lazy-seq body...)", "A sequence whose body runs when it is first read."),
        ("(lazy-cat colls...)", "Concatenates, making each collection when it is first read."),
    ],
    "Java-shaped calls": [
        ("(new Class args...)", "The same as `(Class. args...)`."),
        ("(. target member args...)", "The same as `(.member target args...)` or `(Class/member args...)`."),
        ("(.. target members...)", "Calls each method on the result of the one before."),
        ("(memfn method params...)", "A method as a function. `.method` is one already."),
    ],
    "control": [
        ("(do forms...)", "Runs the forms in turn, and gives the last result."),
        ("(comment forms...)", "Nil. The forms are not run."),
        ("(try body... (catch Class name handler...) (finally cleanup...))", "Handles a fault or a `throw`."),
        ("(assert test message?)", "Fails unless the test is true."),
        (
            "(with-precision digits :rounding HALF_UP body...)",
            "Rounds decimal `+ - * /` in the body to so many digits. The mode is optional.",
        ),
        ("(with-out-str body...)", "What the body prints, as a string. None of it joins the prints."),
        ("(task id form)", "The journal's result for this id, or else runs the form and records it."),
    ],
}

for _topic, _forms in _TOPICS.items():
    for _usage, _doc in _forms:
        _name = _usage[1:].split()[0]
        FORMS[_name] = SpecialForm(_name, _usage, _doc, _topic)
