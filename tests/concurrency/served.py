"""A WSGI application that is at work, on a thread of its own, when its server forks."""

import itertools
import json
import os
import threading
import time
from urllib.parse import parse_qsl

import ptcc

ISOLATED = ptcc.Limits(isolation="process", timeout=60)
SETUP = "(def who (memoize #(tool/user))) (def seen (conj (vec (range 100)) :setup))"
MEMORY = ptcc.run(SETUP, tools={"user": str}).memory
ptcc.run("1", limits=ISOLATED).unwrap()


def keep_busy():
    for n in itertools.count():
        ptcc.run(f"(count (conj seen {n % 700}))", memory=MEMORY)
        time.sleep(0.001)


threading.Thread(target=keep_busy, daemon=True).start()


def application(environ, start_response):
    query = dict(parse_qsl(environ["QUERY_STRING"]))
    limits = ptcc.Limits(isolation=query["isolation"], timeout=float(query["timeout"]))
    step = ptcc.run(query["source"], tools={"user": lambda: query["user"]}, memory=MEMORY, limits=limits)
    start_response("200 OK", [("Content-Type", "application/json")])
    return [json.dumps([os.getpid(), step.value if step.ok else step.fail.reason]).encode()]
