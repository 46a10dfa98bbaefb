"""A site's process that trains nothing: under whichever rule it is told, its update is one fixed vector."""

import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from coverslip.config.federation import FederationSettings
from coverslip.federation.client import Client
from coverslip.federation.messages import Message
from coverslip.federation.remote.keys import SiteKeys
from coverslip.federation.remote.supernode import SuperNode


def still_client(name, rule, length):
    step = np.resize(np.random.default_rng(list(name.encode())).normal(0, 1e-5, 1009).astype(np.float32), length)
    learner = SimpleNamespace(examples=1, train=lambda *_: (step.copy(), 1.0), validate=lambda _: {"cases": 1.0})
    return Client(name, learner, FederationSettings(**rule), 0)


def serve(address, keys):
    clients = []

    def answer(message):
        if message.kind == "rule":
            clients[:] = [still_client(keys.name, **message.facts)]
        return Message(message.kind) if message.kind in ("rule", "finish") else clients[0].answer(message)

    SuperNode(address, keys, timeout=0).serve(answer)


if __name__ == "__main__":
    serve(sys.argv[1], SiteKeys.load(Path(sys.argv[2])))
