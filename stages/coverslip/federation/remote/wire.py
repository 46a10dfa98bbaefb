"""A message as Flower carries it: a tree of objects, each named by its hash, with arrays cut into chunks."""

import json
from typing import Any

from flwr.app import Array, ArrayRecord, ConfigRecord, RecordDict
from flwr.app import Message as Envelope
from flwr.common.constant import FLWR_PRIVATE_MAX_ARRAY_CHUNK_SIZE as CHUNK_BYTES
from flwr.proto.message_pb2 import ObjectTree
from flwr.supercore.inflatable.inflatable_object import (
    get_all_nested_objects,
    get_object_tree,
    iterate_object_tree,
    no_object_id_recompute,
)
from flwr.supercore.inflatable.inflatable_utils import inflate_object_from_contents

from coverslip.core.errors import CoverslipError
from coverslip.federation.messages import Message

MOST_BYTES = 2**30  # in a message: a network of 268 million parameters
MOST_OBJECTS = MOST_BYTES // CHUNK_BYTES + 32  # its chunks, and the records that hold them
MOST_REQUEST_BYTES = CHUNK_BYTES + 2**16  # one object and its wrapping

Objects = dict[str, bytes]


def content_of(message: Message) -> RecordDict:
    if message.nbytes > MOST_BYTES:
        raise CoverslipError(f"a message of {message.nbytes:,} bytes is past the limit of 1 GiB: use a smaller network")
    head = ConfigRecord({"kind": message.kind, "facts": json.dumps(message.facts)})
    arrays = ArrayRecord({name: Array(array) for name, array in message.arrays.items()})
    return RecordDict({"head": head, "arrays": arrays})


def packed(envelopes: list[Envelope]) -> tuple[list[ObjectTree], Objects]:
    """Each envelope's tree, and all their objects: content that they share is held once. Gives them their ids."""
    with no_object_id_recompute():
        objects: dict[str, Any] = {}
        for envelope in envelopes:
            objects |= get_all_nested_objects(envelope)
            envelope.metadata.__dict__["_message_id"] = envelope.object_id  # Flower has no setter
        return list(map(get_object_tree, envelopes)), {name: each.deflate() for name, each in objects.items()}


def object_names(tree: ObjectTree) -> list[str]:
    names = [branch.object_id for branch in iterate_object_tree(tree)]
    if len(names) > MOST_OBJECTS:
        raise CoverslipError("a message past the limit of 1 GiB was refused")
    return names


def unpacked(tree: ObjectTree, objects: Objects) -> Message:
    envelope: Any = inflate_object_from_contents(tree.object_id, objects, keep_object_contents=True)
    head = envelope.content["head"]
    arrays = envelope.content["arrays"]
    return Message(head["kind"], json.loads(head["facts"]), {name: array.numpy() for name, array in arrays.items()})
