import pytest

import ptcc

PROCESS = ptcc.Limits(isolation="process", timeout=30)

VALUES = [
    ("(dir crm {:limit 2})", ["get-user - A customer by id.", "name-of - The name of a customer."]),
    ("(keys (ns-publics 'crm))", ["get-user", "name-of", "name-of!", "page-size"]),
    ('(:arglists (get (ns-publics "util") "total"))', ["(util/total first & more)"]),
    (
        "((juxt :kind :visibility :effect :requires) (meta crm/name-of))",
        ["function", "discoverable", "read", ["tool:fetch-user"]],
    ),
    ("(meta crm/tagged)", None),
    (
        "(require '[crm :as c :refer [name-of]]) [(ns-name c) "
        "(:ref (meta c/get-user)) (:ref (meta name-of))]",
        ["crm", "crm/get-user", "crm/name-of"],
    ),
    (
        """(require '[clojure.string :as set] '[clojure.set :as z :refer [union]])
           [(ns-name set) (map :ref [(meta set) (meta z/union) (meta union)])]""",
        ["clojure.string", ["set", "clojure.set/union", "union"]],
    ),
    ('(first (apropos "customer id"))', "prelude: crm/get-user - A customer by id."),
    ('(apropos "tagged")', []),
    ('[(ns-name \'crm) (filter #{"crm" "util"} (all-ns))]', ["crm", ["crm", "util"]]),
]
PRINTS = [
    ("(doc crm/get-user)", "crm/get-user (function)\n(crm/get-user id)\nA customer by id."),
    ("(doc 'crm/page-size)", "crm/page-size (constant)\nRows in a page."),
    ("(doc crm)", "crm (namespace)\nCustomers."),
    ("(require '[crm :as c]) (doc c)", "crm (namespace)\nCustomers."),
    ("(require '[util :as u]) (source u/twice)", "(defn twice [x] (* 2 x))"),
    (
        "(source crm/get-user)",
        '(defn get-user\n  "A customer by id."\n  [id]\n  (tool/fetch-user {:id (tagged id)}))',
    ),
    ("(source crm/tagged)", '(defn- tagged [id] (str "u:" (s/trim (str id))))'),
    ("(source crm/unused)", "no source available"),
]


@pytest.mark.parametrize("limits", [None, PROCESS])
def test_discovery(crm, tools, limits):
    session = ptcc.Session(tools, limits, prelude=crm)
    assert [(source, session.eval(source).unwrap()) for source, _ in VALUES] == VALUES
    assert [(source, *session.eval(source).prints) for source, _ in PRINTS] == PRINTS
    assert not session.eval("(doc crm/tagged)").ok


def test_the_inventory_lists_what_is_visible_in_a_prompt(crm):
    assert crm.inventory().splitlines()[:-1] == [
        "crm - Customers.",
        "  crm/page-size - Rows in a page.",
        "  (crm/get-user id) - A customer by id.",
        "  (crm/name-of! id)",
        "  and 1 more: (dir crm)",
    ]
    assert ptcc.Prelude.compile("(ns a {:visibility :discoverable}) (def x 1)").inventory() == ""


def test_the_inventory_is_bounded():
    exports = [f'(defn f{n} "{"word " * 500}" {{:effect :write}} [] 1)' for n in range(8)]
    listing = ptcc.Prelude.compile(f"(ns a) {' '.join(exports)}").inventory()
    assert (listing.count("[writes]"), "and 3 more" in listing, len(listing) < 1300) == (5, True, True)
