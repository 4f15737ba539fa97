"""Rewrites the IR into one that runs faster.

No rewrite changes a successful result, the prints or the order of tool calls, nor turns a failure
into a success, except one from a spent limit. Of two faults in one pure pipeline, either may be reported.
"""

from collections.abc import Collection, Mapping

from ptcc.compiler import ir
from ptcc.compiler.optimize.exports import push_export
from ptcc.compiler.optimize.facts import Facts
from ptcc.compiler.optimize.inliner import Inliner
from ptcc.compiler.optimize.ownership import change_in_place
from ptcc.compiler.optimize.splitting import split_variables
from ptcc.compiler.optimize.tidy import tidy


def optimize(
    program: ir.Node, remembered: Collection[str], validated: Mapping[str, str], *, exporting: bool
) -> ir.Node:
    """`validated` names the type of each scalar input that the signature checks before the program runs.

    With `exporting`, the result is plain Python that shares nothing with the program.
    """
    inliner = Inliner(facts := Facts(program, remembered, keeps_result=not exporting), validated)
    program, has_split = inliner.program(program), False
    if not facts.hides_effects:  # these two move reads, or drop them
        program, has_split = split_variables(tidy(program))
    if inliner.has_accumulators or has_split:
        program = change_in_place(program)
    return push_export(program, inliner.appends, facts) if exporting else program
