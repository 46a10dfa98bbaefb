"""The record of all that a site has sent."""

import hashlib
import json
from datetime import UTC, datetime
from pathlib import Path

from coverslip.federation.messages import Message

SENT = "sent.jsonl"


def log_sent(reply: Message, folder: Path) -> None:
    """Arrays are named by their hash."""
    arrays = {
        name: {
            "dtype": str(array.dtype),
            "shape": array.shape,
            "sha256": hashlib.sha256(array.ravel().data).hexdigest(),
        }
        for name, array in reply.arrays.items()
    }
    time = datetime.now(UTC).isoformat(timespec="seconds")
    with (folder / SENT).open("a") as log:
        print(json.dumps({"time": time, "kind": reply.kind, "facts": reply.facts, "arrays": arrays}), file=log)
    print(f"{time}  {reply.kind}: sending {reply.nbytes:,} bytes", flush=True)
