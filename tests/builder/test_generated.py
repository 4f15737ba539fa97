"""A built module does what its source does, whichever code the optimiser makes of it."""

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import ptcc
from row_programs import RowGenerator
from support import typed


@settings(max_examples=120, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.randoms(use_true_random=True))
def test_generated_queries(text_of, load, random):
    generator, limits = RowGenerator(random.choice), ptcc.Limits(timeout=120)
    source, data = generator.program(), generator.data()
    try:
        program = ptcc.compile(source)
    except ptcc.CompileError:  # a slip that the type checker finds
        return
    step, built = program.run(data, limits=limits), load(text_of(source)).run(data, limits=limits)
    assert (typed(built.value), built.prints) == (typed(step.value), step.prints)
    assert str(built.fail) == str(step.fail)
