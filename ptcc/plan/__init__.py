"""Plans: graphs of tasks that are checked, run, verified and repaired. Only the names here are public."""

from ptcc.plan.critic import Critique
from ptcc.plan.issues import PlanError, PlanIssue
from ptcc.plan.outcomes import PendingReview, PlanEvent, TaskOutcome
from ptcc.plan.plan import Plan, PlanResult
from ptcc.plan.planner import Planner
from ptcc.plan.schema import PlanAgent, PlanTask
from ptcc.plan.state import Replan

__all__ = [
    "Critique",
    "PendingReview",
    "Plan",
    "PlanAgent",
    "PlanError",
    "PlanEvent",
    "PlanIssue",
    "PlanResult",
    "PlanTask",
    "Planner",
    "Replan",
    "TaskOutcome",
]
