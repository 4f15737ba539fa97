"""Overlapping a run's tool calls.

A run's threads take turns to run Lisp code, and give the turn up to wait. So nothing that belongs
to the run needs a lock, and the time in which nobody has the turn is the time spent waiting for tools.
"""
