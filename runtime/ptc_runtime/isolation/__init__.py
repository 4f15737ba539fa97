"""Running a program in a worker process, while its tools, its contract and its log stay in the host.

The two directions of the pipe differ in trust. The host sends pickles (`portable`). A worker sends
only JSON (`plain`), so nothing that it says can make the host run code.
"""
