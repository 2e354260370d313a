"""Follows every user's intentions, and completes each task that is adopted.

    python planner.py

A real planner would do the work before it says so. This one shows the protocol around that.
"""

import asyncio
import json
import os
from typing import Any

import nats
from nats.aio.client import Client
from nats.errors import NoRespondersError

Json = dict[str, Any]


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


async def pursue(client: Client, intention: Json, event_id: str) -> None:
    user, goal_id = intention["user_id"], intention["goal_id"]
    # The event may be old, so see how the goal stands now.
    found = await request(client, f"intent.query.{user}.goal.get", {"goal_id": goal_id, "limit": 1})
    goal = found.get("goal", {})
    if goal.get("state") != "active" or goal["horizon"] != "task":
        return
    done = {
        "goal_id": goal_id,
        "request_id": f"{event_id}/{goal_id}",
        "evidence": {"by": "example planner"},
    }
    reply = await request(client, f"intent.command.{user}.planner.goal.complete", done)
    outcome = reply["error"]["code"] if "error" in reply else "completed"
    print(f"{user}: {outcome} {goal['title']!r}", flush=True)


async def main() -> None:
    url = os.environ.get("NATS_URL", "nats://127.0.0.1:4222")
    client = await nats.connect(url, max_reconnect_attempts=-1)
    # A durable consumer keeps the planner's place, so it misses nothing while it is away.
    events = await client.jetstream().pull_subscribe(
        "intent.event.*.intention.>", durable="example_planner", stream="INTENT_EVENTS"
    )
    while True:
        try:
            (message,) = await events.fetch(1, timeout=5)
        except TimeoutError:
            continue
        event = json.loads(message.data)
        if event["type"] == "intent.intention.adopted":
            await pursue(client, event["data"]["intention"], event["id"])
        elif event["type"] == "intent.intention.reset":
            listed = await request(client, f"intent.query.{event['userid']}.intention.list", {})
            for intention in listed["intentions"]:
                await pursue(client, intention, event["id"])
        await message.ack()


if __name__ == "__main__":
    asyncio.run(main())
