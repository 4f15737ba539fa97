"""Rewrites the IR into one that runs faster.

No rewrite changes a successful result, the prints or the order of tool calls, nor turns a failure
into a success, except one from a spent limit. Of two faults in one pure pipeline, either may be reported.
"""

from collections.abc import Callable, Collection, Mapping
from typing import Final

from ptcc.compiler import ir
from ptcc.compiler.optimize.fusion import fuse
from ptcc.compiler.optimize.guards import place_guards
from ptcc.compiler.optimize.induction import drive_loops
from ptcc.compiler.optimize.inliner import inline
from ptcc.compiler.optimize.membership import sets_as_maps
from ptcc.compiler.optimize.memoization import memoize
from ptcc.compiler.optimize.ownership import change_in_place
from ptcc.compiler.optimize.projection import project_groups
from ptcc.compiler.optimize.specialize import specialize
from ptcc.compiler.optimize.splitting import split_variables
from ptcc.compiler.optimize.survey import Survey
from ptcc.compiler.optimize.tidy import tidy

PASSES: Final[list[Callable[[ir.Node, Survey], ir.Node]]] = [
    inline,
    fuse,
    tidy,
    project_groups,
    drive_loops,
    split_variables,
    change_in_place,
    sets_as_maps,
    specialize,
    memoize,
    place_guards,
]


def optimize(
    program: ir.Node, remembered: Collection[str], validated: Mapping[str, str], *, exporting: bool
) -> ir.Node:
    """`validated` names the type of each scalar input that the signature checks before the program runs.

    With `exporting`, the result is plain Python that shares nothing with the program.
    """
    survey = Survey(program, remembered, validated, exporting=exporting)
    for rewrite in PASSES:
        program = rewrite(program, survey)
    return program
