import pytest

from ir_checker import InvalidIR, check_ir
from ptcc.compiler import optimize

LARGEST_CHECKED = 2000  # the checker is quadratic, and tests of the limits compile huge programs


def checked(rewrite):
    def rewrite_and_check(program, survey):
        program = rewrite(program, survey)
        try:
            if survey.size <= LARGEST_CHECKED:
                check_ir(program, fused=rewrite is not optimize.inline)
        except InvalidIR as invalid:
            pytest.fail(f"after `{rewrite.__name__}`: {invalid}")
        return program

    return rewrite_and_check


optimize.PASSES[:] = map(checked, optimize.PASSES)
