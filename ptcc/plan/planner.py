"""`Planner`."""

from typing import Any, cast

from ptc_runtime import Failure
from ptcc.agent.drivers import block_on
from ptcc.plan.execution import generate_plan, plan_environment
from ptcc.plan.issues import PlanError, PlanIssue
from ptcc.plan.options import RunOptions, with_usual_names
from ptcc.plan.plan import Plan, PlanResult, checked_mission, run_plan
from ptcc.tracing.spans import span


class Planner:
    """Has a model plan a mission, runs the plan, and repairs it. It takes the options of `Plan.run`.

    Every method takes them too, for that call alone.
    """

    def __init__(self, llm: Any = None, tools: Any = None, **options: Any) -> None:
        self._given = with_usual_names({"llm": llm, "tools": tools, **options})
        # Misuse is reported now, and not by the first run. Each run may bring its own id for the store.
        self._options({"run_id": options.get("run_id") or "any"} if options.get("store") else {}).toolbox()

    def run(self, mission: str, **options: Any) -> PlanResult:
        """A fault of the model, a task or a tool gives the status "error", never an exception."""
        return block_on(lambda driver: driver.wait(self.arun(mission, **options)))

    async def arun(self, mission: str, **options: Any) -> PlanResult:
        return await run_plan(None, checked_mission(mission), self._options(options), may_plan=True)

    def plan(self, mission: str, **options: Any) -> Plan:
        """The plan alone: no tool is called. Raises `PlanError` if the model gives no valid one."""
        return block_on(lambda driver: driver.wait(self.aplan(mission, **options)))

    async def aplan(self, mission: str, **options: Any) -> Plan:
        mission, chosen = checked_mission(mission), self._options(options | {"store": None, "run_id": None})
        tools = chosen.toolbox(with_stand_ins=True)
        with plan_environment(Plan, chosen, tools) as (env, _), span("plan", "new", prompt=mission) as traced:
            if not isinstance(plan := await generate_plan(mission, env), Failure):
                return cast(Plan, plan)
            traced.fail(plan.reason, plan.message)
            raise PlanError(plan.details.get("issues") or [PlanIssue("error", plan.reason, plan.message)])

    def _options(self, changes: dict[str, Any]) -> RunOptions:
        return RunOptions.of(self._given | with_usual_names(changes))
