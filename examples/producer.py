"""Tells intentd what a user asked for.

python producer.py USER "Book the dentist" "Renew passport"
"""

import asyncio
import json
import os
import string
import sys
import uuid

import nats

ALLOWED = (string.ascii_letters + string.digits + "_-@+:%").encode()


def user_token(user: str) -> str:
    """Percent-encodes what may not stand in a subject, such as the dots of an email address."""
    return "".join(chr(byte) if byte in ALLOWED else f"%{byte:02X}" for byte in user.encode())


async def main(user: str, requests: list[str]) -> None:
    client = await nats.connect(os.environ.get("NATS_URL", "nats://127.0.0.1:4222"))
    for request in requests:
        percept = {
            # Sending a percept again under the same id is harmless, so a retry is always safe.
            "percept_id": str(uuid.uuid4()),
            "percept_type": "UserIntentEvent",
            "source_component": "example_producer",
            "summary_text": request,
        }
        # Once JetStream has acknowledged it, the percept takes effect even if the daemon is down.
        subject = f"intent.percept.{user_token(user)}"
        stored = await client.jetstream().publish(subject, json.dumps(percept).encode())
        print(f"stored as {stored.seq}: {request!r}")
    await client.close()


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    asyncio.run(main(sys.argv[1], sys.argv[2:]))
