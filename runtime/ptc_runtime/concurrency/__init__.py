"""Overlapping a run's tool calls.

A run's threads hold one lock to run Lisp code, and release it to wait. So nothing else that belongs
to the run needs a lock, and the time in which nobody holds it is the time spent waiting for tools.
"""
