from types import ModuleType

import pytest

from ptcc.builder.module import module_text
from ptcc.compiler.header import request_for
from ptcc.compiler.pipeline import Compilation


@pytest.fixture(scope="session")
def text_of():
    return lambda source, **options: module_text(Compilation(request_for(source, None, None, **options)))


@pytest.fixture(scope="session")
def load():
    def module_from(text):
        module = ModuleType("built")
        exec(compile(text.encode(), "built.py", "exec"), vars(module))
        return module

    return module_from
