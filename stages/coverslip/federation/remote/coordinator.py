"""The coordinator's side: agree on the terms, run the rounds, and add up what the sites send into a model."""

import os
import socket
from dataclasses import dataclass
from functools import reduce
from operator import add
from pathlib import Path
from typing import Any

from coverslip.cohort.cases import ModelFacts
from coverslip.conformal import Moments
from coverslip.core.arrays import read_facts
from coverslip.core.errors import CoverslipError
from coverslip.core.files import read_json, write_bytes, write_json
from coverslip.federation.learner import flat_weights, load_flat, tensor_lengths
from coverslip.federation.messages import Message
from coverslip.federation.private_steps import PrivateCoordinator
from coverslip.federation.remote.facts import pooled, require_own_encoder
from coverslip.federation.remote.keys import CoordinatorKeys
from coverslip.federation.remote.pooling import metrics_of
from coverslip.federation.remote.results import model_of, require_unchanged, save_results, working_in
from coverslip.federation.remote.superlink import serving
from coverslip.federation.remote.terms import Terms
from coverslip.federation.remote.transport import Sites
from coverslip.federation.rounds import Coordinator
from coverslip.inference.cohort import whitening_of
from coverslip.inference.ensemble import Ensemble
from coverslip.inference.guarantees import Guarantees
from coverslip.inference.outputs import answering_for
from coverslip.inference.probe import Prober
from coverslip.inference.runner import Runner
from coverslip.networks.network import Network
from coverslip.tasks import task_named
from coverslip.training.fit import curves_csv, training_facts
from coverslip.training.progress import Progress

RUN = "run.json"
CHECKPOINT = "checkpoint.safetensors"
CURVES = "curves.csv"


def lead(terms: Terms, keys: CoordinatorKeys, listener: socket.socket, out: Path, timeout: float) -> None:
    with serving(listener, keys) as link:
        sites = Sites(link, timeout)
        with working_in(out) as work:
            run = Run(terms, terms.listed(), sites, out, work)
            require_unchanged(work / RUN, "terms", run.listed, out)
            sites.persist(run.attempt, run.rounds_done)
        sites.dismiss()


@dataclass(frozen=True)
class Run:
    terms: Terms
    listed: dict[str, Any]  # the terms, as they were when this process started
    sites: Sites
    out: Path
    work: Path

    def attempt(self) -> None:
        """From the last whole round to the end."""
        facts = self._join()
        network = Network.for_facts(facts, self.terms.train)
        every_round = self.terms.train.model_copy(update={"checkpoint_seconds": 0})
        progress = Progress.resumed(every_round, task_named(self.terms.task).curve, self.work / CHECKPOINT)
        if self.terms.train.privacy:
            PrivateCoordinator(self.sites.send, network).run(progress)
        else:
            self._average(network, progress)
        self._conclude(network, facts, progress)

    def rounds_done(self) -> int:
        return len(read_facts(self.work / CHECKPOINT)) if (self.work / CHECKPOINT).exists() else 0

    def _join(self) -> ModelFacts:
        """Have every site accept the terms and describe its cases."""
        replies = self.sites.ask(Message("join", {"terms": self.listed}))
        for name, reply in replies.items():
            if reply.facts["name"] != name:
                raise CoverslipError(f"the key of {name} has been renamed at its site; call it {name}.key")
        facts = pooled({name: ModelFacts(**reply.facts["cohort"]) for name, reply in replies.items()})
        require_own_encoder(facts, self.terms.train)
        fingerprints = {name: reply.facts["fingerprint"] for name, reply in replies.items()}
        require_unchanged(self.work / RUN, "sites or their data", fingerprints, self.out)
        if not (self.work / RUN).exists():
            began = {"terms": self.listed, "sites or their data": fingerprints}
            write_json(self.work / RUN, began | {"secret": os.urandom(32).hex()})
        return facts

    def _average(self, network: Network, progress: Progress) -> None:
        """Leave the kept weights in the network."""
        secret = bytes.fromhex(read_json(self.work / RUN)["secret"])  # behind the noise of privacy for whole clients
        lengths = tensor_lengths(network)
        rounds = Coordinator(self.sites.send, self.terms.federation, lengths, network.task.validation, secret)
        rounds.run(flat_weights(network), progress)
        load_flat(network, progress.kept())

    def _conclude(self, network: Network, facts: ModelFacts, progress: Progress) -> None:
        moments = self.sites.ask(Message("moments", arrays=flat_weights(network))).values()
        whitening = whitening_of(reduce(add, (Moments(**reply.arrays) for reply in moments)))
        training = training_facts(facts, [progress.history], self.terms.train, simulated=False)
        facts = facts.with_choices(training)
        calibrated = self.sites.ask(Message("calibrate", {"cohort": facts.model_dump()}, whitening)).values()
        guarantees = Guarantees.joined([Guarantees.from_dict(reply.facts["guarantees"]) for reply in calibrated])
        told = {"guarantees": guarantees.to_dict(), "training": training}
        runner = Runner.of(network, self.terms.train.device)
        probe = Prober(Ensemble([runner], [whitening], answering_for(facts)), facts).make()
        sums = {name: reply.facts for name, reply in self.sites.ask(Message("evaluate", told, probe)).items()}
        parts = {"facts": facts, "training": training, "whitening": whitening, "guarantees": guarantees, "probe": probe}
        model = model_of(self.terms, network, **parts)
        write_bytes(self.out / CURVES, curves_csv(progress.history))
        save_results(self.out, model, metrics_of(sums, guarantees, facts, training))
