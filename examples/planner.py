"""Claims each intention that is work, plans it, reports on the plan and completes it.

    python planner.py [WORKER]

Any number of these can run side by side. One that is killed holds its claim until the lease runs
out, and the event that says so hands the work to the next.
"""

import asyncio
import json
import os
import sys
import uuid
from typing import Any

import nats
from nats.aio.client import Client
from nats.errors import NoRespondersError
from nats.js.api import ConsumerConfig

Json = dict[str, Any]

WORKER = sys.argv[1] if len(sys.argv) > 1 else f"planner-{os.getpid()}"
LEASE_SECONDS = float(os.environ.get("LEASE_SECONDS", "60"))


async def request(client: Client, subject: str, body: Json) -> Json:
    """Asks until the daemon answers. A command's request_id makes that safe."""
    while True:
        try:
            message = await client.request(subject, json.dumps(body).encode(), timeout=5)
            reply: Json = json.loads(message.data)
            if reply.get("error", {}).get("code") != "unavailable":
                return reply
        except (TimeoutError, NoRespondersError):
            pass
        await asyncio.sleep(0.5)


async def carry_out(intention: Json) -> None:
    """Where a real planner does the work. A command with the token renews the lease."""
    print(json.dumps({"worker": WORKER, "goal_id": intention["goal_id"]}), flush=True)
    await asyncio.sleep(float(os.environ.get("WORK_SECONDS", "0")))


async def work_off(client: Client, user: str) -> None:
    """Pursues a user's intentions, best first, until none is left to claim."""

    async def command(name: str, **body: object) -> Json:
        body["request_id"] = str(uuid.uuid4())
        return await request(client, f"intent.command.{user}.planner.{name}", body)

    while True:
        claim = await command("intention.claim", worker=WORKER, lease_seconds=LEASE_SECONDS)
        intention = claim.get("intention")
        if intention is None:
            return
        held = {"goal_id": intention["goal_id"], "token": claim["token"]}
        plan_id = str(uuid.uuid4())
        reply = await command("plan.attach", **held, plan_id=plan_id, summary="Do it in one step")
        if "error" not in reply:
            await carry_out(intention)
            reply = await command("plan.report", **held, plan_id=plan_id, outcome="succeeded")
        if "error" not in reply:
            reply = await command("goal.complete", **held, evidence={"plan_id": plan_id})
        # After a conflict the goal is someone else's. After other errors it rests with its lease.
        if "error" in reply:
            print(f"{user}: {reply['error']['message']!r}", file=sys.stderr)


async def main() -> None:
    url = os.environ.get("NATS_URL", "nats://127.0.0.1:4222")
    client = await nats.connect(url, max_reconnect_attempts=-1)
    # A durable consumer keeps the planner's place, so it misses nothing while it is away.
    events = await client.jetstream().pull_subscribe(
        "intent.event.*.intention.>",
        durable="example_planner",
        stream="INTENT_EVENTS",
        config=ConsumerConfig(ack_wait=LEASE_SECONDS),
    )
    while True:
        try:
            (message,) = await events.fetch(1, timeout=1)
        except TimeoutError:
            continue
        await work_off(client, json.loads(message.data)["userid"])
        await message.ack()


if __name__ == "__main__":
    asyncio.run(main())
