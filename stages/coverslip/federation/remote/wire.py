"""A message as the records of Flower's public API, and the limit on its size."""

import json
from typing import Any

import numpy as np
from flwr.app import Array, ArrayRecord, ConfigRecord, RecordDict

from coverslip.core.errors import CoverslipError
from coverslip.federation.messages import Message

MOST_BYTES = 2**30  # in a message: a network of 268 million parameters


def content_of(message: Message) -> RecordDict:
    if message.nbytes > MOST_BYTES:
        raise CoverslipError(f"a message of {message.nbytes:,} bytes is past the limit of 1 GiB: use a smaller network")
    head = ConfigRecord({"kind": message.kind, "facts": json.dumps(message.facts)})
    arrays = ArrayRecord({name: Array(np.asarray(array)) for name, array in message.arrays.items()})
    return RecordDict({"head": head, "arrays": arrays})


def message_of(content: Any) -> Message:
    head = content["head"]
    arrays = {name: array.numpy() for name, array in content["arrays"].items()}
    return Message(head["kind"], json.loads(head["facts"]), arrays)
