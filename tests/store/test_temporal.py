"""On a real development server. Run as a script, this file is a worker."""

import asyncio
import signal
import subprocess
import sys
import time
from datetime import timedelta
from pathlib import Path

import pytest
from temporalio.client import Client, WorkflowFailureError, WorkflowUpdateFailedError
from temporalio.testing import WorkflowEnvironment
from temporalio.worker import Worker

import ptcc
from ptcc.integrations import temporal
from ptcc.integrations.temporal import RunInput, RunWorkflow

SOURCES = {
    "refunds": "(mapv #(tool/refund {:amount %}) data/amounts)",
    "large log": "(count (tool/export {}))",
    "large result": "(tool/export {})",
    "large call": "(tool/refund {:amount 500 :note (tool/export {})})",
}


def worker(client, queue, store, ledger, hangs_at=None):
    def refund(amount, note=""):
        with ledger.open("a") as file:
            file.write(f"{amount}\n")
        if amount == hangs_at:
            time.sleep(60)
        return f"paid {amount}"

    tools = {
        "refund": ptcc.Tool(refund, effect="write", approve=lambda args: args["amount"] > 100),
        "export": ptcc.Tool(lambda: "x" * 2_500_000, effect="read"),
    }
    runnables = {name: ptcc.compile(source, tools=tools) for name, source in SOURCES.items()}
    llm = ptcc.ScriptedLLM("(tool/refund {:amount 1})", "(return (tool/refund {:amount 900}))")
    runnables["agent"] = ptcc.SubAgent("Refund the order", tools=tools, llm=llm)
    activities = temporal.activities(store, runnables)
    soon = timedelta(seconds=1)  # how long a dead worker's workflows wait for it
    return Worker(
        client,
        task_queue=queue,
        workflows=[RunWorkflow],
        activities=activities,
        sticky_queue_schedule_to_start_timeout=soon,
    )


@pytest.fixture(scope="module")
def server(temporal_program):
    """It asks for a new history at once, so that every resumption continues as new."""
    setting = ["--dynamic-config-value", "limit.historyCount.suggestContinueAsNew=15"]
    with asyncio.Runner() as runner:
        start = WorkflowEnvironment.start_local(
            dev_server_existing_path=str(temporal_program),
            dev_server_extra_args=setting,
            dev_server_startup_timeout=timedelta(seconds=60),
        )
        environment = runner.run(start)
        yield runner, environment.client
        runner.run(environment.shutdown())


class Cluster:
    def __init__(self, server, folder):
        (self.runner, self.client), self.folder = server, folder
        self.store, self.ledger = ptcc.Store(folder / "runs.db"), folder / "ledger"

    def check(self, scenario):
        async def with_worker():
            async with worker(self.client, self.folder.name, self.store, self.ledger):
                await scenario()

        self.wait(with_worker())

    def wait(self, work):
        return self.runner.run(asyncio.wait_for(work, 90))

    async def start(self, name, **options):
        given, queue = RunInput(name, **options), self.folder.name
        return await self.client.start_workflow(
            RunWorkflow.run, given, id=f"{queue} {name}", task_queue=queue
        )

    def paid(self):
        return self.ledger.read_text().split() if self.ledger.exists() else []


@pytest.fixture
def cluster(server, tmp_path):
    with (made := Cluster(server, tmp_path)).store:
        yield made


async def asked(handle, amount=None):
    while True:
        if (calls := await temporal.pending(handle)) and calls[0].args.get("amount") == amount:
            return calls[0]
        await asyncio.sleep(0.05)


async def failure(handle):
    with pytest.raises(WorkflowFailureError) as failed:
        await handle.result()
    return failed.value.cause


def test_a_decision_is_an_update_or_a_signal_or_is_made_in_the_store(cluster):
    async def scenario():
        handle = await cluster.start("refunds", context={"amounts": [5, 200, 300, 400]}, run_id="order")
        call = await asked(handle, 200)
        for refused in (["nobody", True], [call.id, "yes"]):
            with pytest.raises(WorkflowUpdateFailedError) as failed:
                await handle.execute_update("decide", args=refused)
            assert failed.value.cause.type == "invalid_decision"
            await handle.signal("decide", args=refused)
        await temporal.decide(handle, call.id, True)
        await handle.signal("decide", args=[(await asked(handle, 300)).id, {"answer": "by cheque"}])
        cluster.store.decide("order", (await asked(handle, 400)).id, True)
        await handle.signal("resume")
        assert await handle.result() == ["paid 5", "paid 200", "by cheque", "paid 400"]
        assert (await handle.describe()).run_id != handle.first_execution_run_id

    cluster.check(scenario)
    assert cluster.paid() == ["5", "200", "400"]


def test_an_agent_waits_and_goes_on(cluster):
    async def scenario():
        handle = await cluster.start("agent")
        await temporal.decide(handle, (await asked(handle, 900)).id, True)
        assert await handle.result() == "paid 900"

    cluster.check(scenario)
    assert cluster.paid() == ["1", "900"]


def test_what_is_too_large_for_temporal_stays_in_the_store(cluster):
    async def scenario():
        assert await (await cluster.start("large log")).result() == 2_500_000
        assert (await failure(await cluster.start("large result"))).type == "result_too_large"
        call = await asked(handle := await cluster.start("large call"))
        assert len(cluster.store.waiting()[handle.id][0].args["note"]) == 2_500_000
        await temporal.decide(handle, call.id, ptcc.Reject("too long"))
        assert (await failure(handle)).type == "rejected"

    cluster.check(scenario)


def test_a_bad_input_fails_the_workflow(cluster):
    async def scenario():
        assert "it has refunds" in (await failure(await cluster.start("refnuds"))).message
        given, queue = {"name": "refunds", "heartbeat_timeout": 0}, cluster.folder.name
        handle = await cluster.client.start_workflow("ptcc.run", given, id=queue, task_queue=queue)
        assert "above zero" in (await failure(handle)).message

    cluster.check(scenario)


def test_a_killed_worker_is_replaced_and_no_write_is_repeated(cluster):
    command = [sys.executable, __file__, cluster.client.service_client.config.target_host, cluster.folder]
    with subprocess.Popen(command) as doomed:
        try:
            handle = cluster.wait(
                cluster.start("refunds", context={"amounts": [1, 2, 3]}, heartbeat_timeout=2)
            )
            while cluster.paid() != ["1", "2"]:
                assert doomed.poll() is None
                time.sleep(0.05)
            (activity,) = cluster.wait(handle.describe()).raw_description.pending_activities
            assert activity.HasField("last_heartbeat_time")
        finally:
            doomed.send_signal(signal.SIGKILL)

    async def scenario():
        call = await asked(handle, 2)
        assert call.kind == "in_doubt"
        await temporal.decide(handle, call.id, ptcc.Answer("it went through"))
        assert await handle.result() == ["paid 1", "it went through", "paid 3"]

    cluster.check(scenario)
    assert cluster.paid() == ["1", "2", "3"]


async def serve(target, folder):
    store, client = ptcc.Store(folder / "runs.db"), await Client.connect(target)
    async with worker(client, folder.name, store, folder / "ledger", hangs_at=2):
        await asyncio.sleep(90)


if __name__ == "__main__":
    asyncio.run(serve(sys.argv[1], Path(sys.argv[2])))
