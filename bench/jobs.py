"""Everyday jobs on a help desk's data, each in PTC-Lisp and in the Python that one would write for it."""

import inspect
import random
import re
from collections import Counter
from functools import cache
from typing import NamedTuple

ROWS = 20_000


@cache
def help_desk(rows=ROWS):
    chance = random.Random(7)
    words = ["".join(chance.choices("etaoinshr", k=chance.randint(2, 7))) for _ in range(1200)]
    agents = [
        {"id": n, "name": f"agent {n}", "team": chance.choice(["billing", "access", "hardware", "sales"])}
        for n in range(rows // 20)
    ]
    tickets = [
        {
            "id": n,
            "agent_id": chance.randrange(len(agents)),
            "state": chance.choice(["new", "solved", "solved", "held"]),
            "channel": chance.choice(["mail", "chat", "phone"]),
            "hours": round(chance.uniform(0.1, 72), 1),
            "replies": chance.randint(0, 12),
            "tags": chance.sample(words[:40], chance.randint(0, 3)),
            "client": {"plan": chance.choice(["free", "pro", "team"]), "seats": chance.randint(1, 50)},
        }
        for n in range(rows)
    ]
    requests = [
        f"GET /{chance.choice(words[:30])}/{n} {chance.choice([200, 200, 200, 404, 503])} {n % 700}"
        for n in range(rows)
    ]
    posts = [{"votes": chance.randint(0, 9), "replies": []} for _ in range(rows)]
    for n in range(1, rows):
        posts[(n - 1) // 3]["replies"].append(posts[n])
    return {
        "tickets": tickets,
        "agents": agents,
        "requests": requests,
        "thread": posts[0],
        "notes": " ".join(chance.choices(words, k=2 * rows)),
        "readings": [chance.randint(0, 999) for _ in range(rows)],
        "n": rows,
    }


class Job(NamedTuple):
    python: object
    lisp: str

    @property
    def python_text(self):
        return "def " + inspect.getsource(self.python).partition("\ndef ")[2]


JOBS = {}


def job(lisp):
    def declare(python):
        JOBS[python.__name__] = Job(python, lisp)
        return python

    return declare


@job('(count (filter #(and (not= (:state %) "solved") (>= (:hours %) 24)) data/tickets))')
def count_overdue(data):
    return sum(1 for t in data["tickets"] if t["state"] != "solved" and t["hours"] >= 24)


@job("""(reduce + 0 (for [t data/tickets :when (= "pro" (get-in t [:client :plan]))]
          (* (:replies t) (get-in t [:client :seats]))))""")
def nested_fields(data):
    return sum(t["replies"] * t["client"]["seats"] for t in data["tickets"] if t["client"]["plan"] == "pro")


@job("""(into {} (for [[channel ts] (group-by :channel data/tickets)]
          [channel {:tickets (count ts) :slowest (apply max (map :hours ts))}]))""")
def group_and_summarise(data):
    groups = {}
    for t in data["tickets"]:
        groups.setdefault(t["channel"], []).append(t)
    return {c: {"tickets": len(ts), "slowest": max(t["hours"] for t in ts)} for c, ts in groups.items()}


@job("""(let [agents (zipmap (map :id data/agents) data/agents)]
          (frequencies (for [t data/tickets :when (pos? (:replies t))] (:team (agents (:agent_id t))))))""")
def join_and_tally(data):
    agents = {a["id"]: a for a in data["agents"]}
    return dict(Counter(agents[t["agent_id"]]["team"] for t in data["tickets"] if t["replies"] > 0))


@job("""(reduce (fn [totals {:keys [channel state replies]}]
                  (update-in totals [channel state] (fnil + 0) replies))
                {} data/tickets)""")
def nested_totals(data):
    totals = {}
    for t in data["tickets"]:
        inner = totals.setdefault(t["channel"], {})
        inner[t["state"]] = inner.get(t["state"], 0) + t["replies"]
    return totals


@job("(reduce (fn [index t] (update index (:agent_id t) (fnil conj []) (:id t))) {} data/tickets)")
def build_an_index(data):
    index = {}
    for t in data["tickets"]:
        index.setdefault(t["agent_id"], []).append(t["id"])
    return index


@job("""(for [{:keys [id channel hours replies state]} data/tickets :when (= state "held")]
          {:ref (str channel "/" id) :pace (/ hours (inc replies)) :stale (> hours 48)})""")
def reshape_rows(data):
    return [
        {
            "ref": f"{t['channel']}/{t['id']}",
            "pace": t["hours"] / (t["replies"] + 1),
            "stale": t["hours"] > 48,
        }
        for t in data["tickets"]
        if t["state"] == "held"
    ]


@job("""(->> data/tickets (filter #(= "new" (:state %)))
          (map #(assoc (select-keys % [:id :channel]) :urgent (> (:hours %) 8))))""")
def select_and_extend(data):
    return [
        {"id": t["id"], "channel": t["channel"], "urgent": t["hours"] > 8}
        for t in data["tickets"]
        if t["state"] == "new"
    ]


@job("(->> data/tickets (sort-by (juxt (comp - :replies) :hours :id)) (take 20) (mapv :id))")
def busiest(data):
    return [t["id"] for t in sorted(data["tickets"], key=lambda t: (-t["replies"], t["hours"], t["id"]))[:20]]


@job("(map :id (sort-by :hours data/tickets))")
def sort_all(data):
    return [t["id"] for t in sorted(data["tickets"], key=lambda t: t["hours"])]


@job("(sort (distinct (mapcat :tags data/tickets)))")
def distinct_tags(data):
    return sorted({tag for t in data["tickets"] for tag in t["tags"]})


@job(r"""(frequencies (for [line data/requests :let [[_ page] (re-find #"GET /(\w+)/\d+ 503" line)]
                           :when page]
           page))""")
def failing_pages(data):
    pattern = re.compile(r"GET /(\w+)/\d+ 503")
    return dict(Counter(m[1] for line in data["requests"] if (m := pattern.search(line))))


@job("""(->> data/requests (map #(str/split % #" ")) (filter #(= "200" (nth % 2)))
          (map #(parse-long (last %))) (reduce +))""")
def parse_lines(data):
    return sum(int(parts[-1]) for line in data["requests"] if (parts := line.split(" "))[2] == "200")


@job("""(->> (str/split (str/lower-case data/notes) #"\\s+") (remove #{"at" "in" "on" "to"}) frequencies
          (sort-by (juxt (comp - val) key)) (take 8) (map first))""")
def common_words(data):
    dull = {"at", "in", "on", "to"}
    counts = Counter(word for word in data["notes"].lower().split() if word not in dull)
    return [word for word, _ in sorted(counts.items(), key=lambda entry: (-entry[1], entry[0]))[:8]]


@job("""(str/join "\\n" (map #(str (:id %) ": " (str/upper-case (:state %))) data/tickets))""")
def write_a_listing(data):
    return "\n".join(f"{t['id']}: {t['state'].upper()}" for t in data["tickets"])


@job("""(defn depth [post] (inc (reduce max 0 (map depth (:replies post))))) (depth data/thread)""")
def thread_depth(data):
    def depth(post):
        return 1 + max((depth(reply) for reply in post["replies"]), default=0)

    return depth(data["thread"])


@job("(count (filter (fn [[a b c]] (< a b c)) (partition 3 1 data/readings)))")
def rising_windows(data):
    xs = data["readings"]
    return sum(1 for a, b, c in zip(xs, xs[1:], xs[2:]) if a < b < c)


@job("""(loop [i 0 state 1 hits 0]
          (if (< i (* 3 data/n))
            (recur (inc i) (mod (+ (* state 75) 74) 65537) (if (even? state) (inc hits) hits))
            hits))""")
def number_loop(data):
    state, hits = 1, 0
    for _ in range(3 * data["n"]):
        if state % 2 == 0:
            hits += 1
        state = (state * 75 + 74) % 65537
    return hits


@job("""(:best (reduce (fn [{:keys [run best]} x]
                  (let [run (if (> x 300) (inc run) 0)] {:run run :best (max run best)}))
                {:run 0 :best 0} data/readings))""")
def longest_run(data):
    run = best = 0
    for x in data["readings"]:
        run = run + 1 if x > 300 else 0
        best = max(run, best)
    return best
