"""What is wrong with a plan."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, slots=True)
class PlanIssue:
    severity: Literal["error", "critical", "warning", "info"]
    """Only an error keeps a plan from running. "critical" and "info" are the critic's."""
    category: str
    message: str
    task_id: str | None = None

    def __str__(self) -> str:
        place = "" if self.task_id is None else f"task `{self.task_id}`: "
        return f"{self.severity}[{self.category}]: {place}{self.message}"


class PlanError(ValueError):
    """A plan that was refused. `issues` has all that was found, warnings too."""

    def __init__(self, issues: Iterable[PlanIssue]) -> None:
        self.issues = list(issues)
        super().__init__(self.issues)

    def __str__(self) -> str:
        return "\n".join(map(str, errors_in(self.issues)))


def errors_in(issues: Iterable[PlanIssue]) -> list[PlanIssue]:
    return [issue for issue in issues if issue.severity == "error"]


def hinted(message: str, hint: str | None) -> str:
    return f"{message} ({hint})" if hint else message
