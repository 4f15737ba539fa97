"""Asks a model for a plan, or for the repair of one, until what it writes is valid."""

from dataclasses import replace
from typing import Final

from ptc_runtime import Failure
from ptcc.codemode.inventory import prompt_file, tool_inventory
from ptcc.codemode.samples import data_inventory
from ptcc.llm import Message
from ptcc.plan.definition import PlanDefinition
from ptcc.plan.environment import Environment
from ptcc.plan.issues import PlanError, PlanIssue
from ptcc.plan.reading import Draft, read
from ptcc.plan.reviews import bypasses
from ptcc.plan.scheduler import ReplanRequest
from ptcc.plan.state import State
from ptcc.plan.wording import joined, prompt, quoted, quoted_failure, quoted_results, shortened

_GIVING_UP: Final = "mission_impossible"
_SHOWN: Final = 2000
_MOST_ISSUES: Final = 30


async def first_plan(mission: str, env: Environment) -> PlanDefinition | Failure:
    given = quoted_results(env.options.initial_results, _SHOWN)
    known = given and joined("## Results that you are given", "Inputs can refer to these by id.", given)
    return await _ask_until_valid(joined(_mission_prompt(mission, env), known), mission, env, None)


async def repaired_plan(
    mission: str, state: State, replan_requests: list[ReplanRequest], env: Environment
) -> PlanDefinition | Failure:
    failures = [
        f"`{each.task_id}` failed:\n{quoted_failure(each.fail, each.output, _SHOWN)}"
        for each in replan_requests
    ] + [
        f"`{task_id}` was left out:\n{quoted_failure(fail, None, _SHOWN)}"
        for task_id, fail in state.given_up.items()
    ]
    trials = "\n".join(
        f"{each.task_id}: {shortened(each.plan._graph.tasks[each.task_id].input, _SHOWN)}\n"
        f"  failed with: {shortened(each.diagnosis, _SHOWN)}"
        for each in state.history
    )
    request = joined(
        _mission_prompt(mission, env),
        f"## The plan so far\n\n{replace(state.plan, mission=None).to_json()}",
        joined("## Finished tasks", quoted_results(state.results, _SHOWN) or "None."),
        joined("## What went wrong", *failures),
        trials and joined("## What failed before that", quoted(trials)),
        prompt("repair"),
    )
    return await _ask_until_valid(request, mission, env, state)


def _mission_prompt(mission: str, env: Environment) -> str:
    constraints = env.options.constraints
    rules = (
        constraints if isinstance(constraints, str) else "\n".join(f"- {each}" for each in constraints or ())
    )
    return joined(
        tool_inventory(env.tools.public) or "## Tools\n\nThere are none.",
        data_inventory(env.options.context, None, {}),
        rules and f"## Constraints\n\n{rules}",
        f"## Mission\n\n{mission}",
    )


async def _ask_until_valid(
    request: str, mission: str, env: Environment, state: State | None
) -> PlanDefinition | Failure:
    """`state` is that of the plan to be repaired."""
    system = joined(prompt("planner"), prompt_file("reference"), prompt("quoted"))
    planner = env.agent(
        request,
        name="planner",
        llm=env.options.planner_llm,
        system_prompt=system,
        output="text",
        max_turns=1,
    )
    messages: list[Message] = []
    issues: list[PlanIssue] = []
    for _ in range(attempts := env.options.max_plan_attempts):
        if issues:
            env.emit("planning_retry", issues=issues)
            faults = "\n".join(f"- {issue}" for issue in issues[:_MOST_ISSUES])
            request = f"That plan cannot run. Mend these faults, and send the whole plan again.\n\n{faults}"
        step = await planner.achat(request, messages)
        if (fail := step.fail) is not None:
            reason = "planning_failed" if state is None else "replan_generation_failed"
            return (
                fail
                if env.is_budget_exhausted(fail)
                else Failure(reason, f"the planner ended with {fail}", {"cause": fail})
            )
        messages = step.messages or []
        try:
            draft = read(step.value)
            if (refusal := next((task for task in draft.tasks if task.id == _GIVING_UP), None)) is not None:
                return Failure(_GIVING_UP, refusal.input or "the planner gave up")
            draft.mission = mission
            if state is None:
                return env.plan_type._of(draft, env.resources())
            return env.plan_type._of(_merged(draft, state), env.resources(finished=state.results))
        except PlanError as refused:
            issues = sorted(refused.issues, key=lambda issue: issue.severity != "error")
    message = f"the planner wrote no valid plan in {attempts} attempts. The last had:\n{PlanError(issues)}"
    return Failure("invalid_plan" if state is None else "repair_plan_invalid", message, {"issues": issues})


def _merged(draft: Draft, state: State) -> Draft:
    """The finished tasks stay in the plan as they were, whether or not the repair lists them."""
    old, results = state.plan, state.results
    finished = [
        task.model_copy(update={"depends_on": tuple(need for need in task.depends_on if need in results)})
        for task in old.tasks
        if task.id in results
    ]
    if not (fresh := [task for task in draft.tasks if task.id not in results]):
        draft.issues.append(
            PlanIssue("error", "empty_plan", "the repair has no task that is still to be done")
        )
    draft.tasks = finished + fresh
    draft.agents = {
        task.agent: old.agents[task.agent] for task in draft.tasks if task.agent in old.agents
    } | draft.agents
    draft.issues += bypasses(draft, state)
    return draft
