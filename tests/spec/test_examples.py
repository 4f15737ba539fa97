import re
import runpy

import pytest

from specification import SPEC, examples


@pytest.mark.parametrize(
    "example", list(examples()), ids=lambda example: f"{example.page}: {example.source[:40]}"
)
def test_example(example):
    for optimize in (False, True):
        step = example._replace(source=f"(pr-str (do {example.source}))").run(optimize=optimize)
        found = str(step.value) if step.ok else f"fails with {step.fail.reason}"  # `return` skips `pr-str`
        assert found == example.result, step.fail


def test_the_function_reference_is_current():
    reference = runpy.run_path(str(SPEC / "reference.py"))
    is_current = reference["PAGE"].read_text("utf-8") == reference["render"]()
    assert is_current, "run `python spec/reference.py`"


@pytest.mark.parametrize("page", sorted(SPEC.glob("*.md")), ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((\w+\.md)(?:#([\w-]+))?\)", page.read_text("utf-8")):
        headings = re.findall(r"^#+ (.+)", (SPEC / target).read_text("utf-8"), re.MULTILINE)
        assert not anchor or anchor in [heading.lower().replace(" ", "-") for heading in headings]
