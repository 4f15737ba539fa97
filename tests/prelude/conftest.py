import pytest

import ptcc

CRM = """\
(ns crm "Customers." (:require [clojure.string :as s]))

(def page-size "Rows in a page." (* 5 base))
(def ^:private base 10)

(defn- tagged [id] (str "u:" (s/trim (str id))))
(defn- unused [] (tool/never-granted))

(defn get-user
  "A customer by id."
  [id]
  (tool/fetch-user {:id (tagged id)}))

(defn name-of "The name of a customer." {:visibility :discoverable} [id] (:name (get-user id)))
(defn name-of! [id] (or (name-of id) (fail {:missing id})))

(ns util "Small things." {:visibility :discoverable})

(defn twice [x] (* 2 x))
(defn scaled [x] (* x crm/page-size))
(defn total [first & more] (apply + first more))
(defn span ([to] (span 0 to)) ([from to] (- to from)))
(defn even-steps? [n] (if (zero? n) true (odd-steps? (dec n))))
(defn- odd-steps? [n] (if (zero? n) false (even-steps? (dec n))))
(defn adder [n] (fn [x] (+ (twice n) x)))
(defn call-with [f x] (f x))
(defn naturals [] (range))
(defn stop [x] (reduced x))
(defn finish [x] (return x))
(defn rate [] data/rate)
(defn count [xs] (str (clojure.core/count xs) " items"))
(def plus-one (partial + 1))
(def table {:a [1 2] :pattern #"b+"})
"""


@pytest.fixture(scope="session")
def crm_source():
    return CRM


@pytest.fixture(scope="session")
def crm():
    return ptcc.Prelude.compile(CRM)


@pytest.fixture
def fetched():
    return []


@pytest.fixture
def tools(fetched):
    def fetch_user(id):
        fetched.append(id)
        return {"name": "Ada"} if id == "u:1" else None

    return {"fetch_user": fetch_user}
