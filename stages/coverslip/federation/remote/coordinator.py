"""The coordinator's side: agree on the terms, run the rounds, and add up what the sites send into a model."""

import os
import socket
from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from pathlib import Path
from typing import Any

import numpy as np

from coverslip.cohort.cases import ModelFacts
from coverslip.conformal import Calibration, Moments
from coverslip.core.arrays import read_facts
from coverslip.core.errors import CoverslipError
from coverslip.core.files import read_json, write_bytes, write_json
from coverslip.federation.learner import flat_weights, load_flat, tensor_lengths
from coverslip.federation.messages import Message
from coverslip.federation.remote.keys import CoordinatorKeys
from coverslip.federation.remote.results import model_of, save_results, working_in
from coverslip.federation.remote.sums import metrics_of
from coverslip.federation.remote.superlink import serving
from coverslip.federation.remote.terms import Terms, differing
from coverslip.federation.remote.transport import Sites
from coverslip.federation.rounds import Coordinator
from coverslip.inference.cohort import whitening_of
from coverslip.inference.ensemble import Ensemble
from coverslip.inference.guarantees import Guarantees
from coverslip.inference.outputs import answering_for
from coverslip.inference.probe import Prober
from coverslip.inference.runner import Runner
from coverslip.networks.description import Target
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
            run = Run(terms, terms.listed(), Network.untrained(terms.task, Target(), terms.train), sites, out, work)
            run.require_unchanged("terms", run.listed)
            sites.persist(run.attempt, run.rounds_done)
        sites.dismiss()


@dataclass(frozen=True)
class Run:
    terms: Terms
    listed: dict[str, Any]  # the terms, as they were when this process started
    network: Network
    sites: Sites
    out: Path
    work: Path

    def attempt(self) -> None:
        """From the last whole round to the end."""
        secret = self._join()
        every_round = self.terms.train.model_copy(update={"checkpoint_seconds": 0})
        progress = Progress.resumed(every_round, task_named(self.terms.task).curve, self.work / CHECKPOINT)
        lengths = tensor_lengths(self.network)
        rounds = Coordinator(self.sites.send, self.terms.federation, lengths, self.network.task.validation, secret)
        rounds.run(flat_weights(self.network), progress)
        self._conclude(progress)

    def rounds_done(self) -> int:
        return len(read_facts(self.work / CHECKPOINT)) if (self.work / CHECKPOINT).exists() else 0

    def require_unchanged(self, what: str, now: dict[str, Any]) -> None:
        if (self.work / RUN).exists() and (changed := differing(read_json(self.work / RUN)[what], now)):
            raise CoverslipError(
                f"these {what} have changed since the run in {self.out} began: {', '.join(changed)}. "
                "Change them back, or start afresh with a new --out"
            )

    def _join(self) -> bytes:
        """Have every site accept the terms, and return the secret behind this run's privacy noise."""
        replies = self.sites.ask(Message("join", {"terms": self.listed}))
        for name, reply in replies.items():
            if reply.facts["name"] != name:
                raise CoverslipError(f"the key of {name} has been renamed at its site; call it {name}.key")
        fingerprints = {name: reply.facts["fingerprint"] for name, reply in replies.items()}
        self.require_unchanged("sites or their data", fingerprints)
        if not (self.work / RUN).exists():
            began = {"terms": self.listed, "sites or their data": fingerprints}
            write_json(self.work / RUN, began | {"secret": os.urandom(32).hex()})
        return bytes.fromhex(read_json(self.work / RUN)["secret"])

    def _conclude(self, progress: Progress) -> None:
        moments = self.sites.ask(Message("moments", arrays=progress.kept())).values()
        whitening = whitening_of(reduce(add, (Moments(**reply.arrays) for reply in moments)))
        calibrated = [reply.facts for reply in self.sites.ask(Message("calibrate", arrays=whitening)).values()]
        guarantees = _pooled([Guarantees.from_dict(site["guarantees"]) for site in calibrated])
        facts = _cohort_facts([ModelFacts(**site["cohort"]) for site in calibrated])
        training = training_facts(self.terms.task, [progress.history], self.terms.train, simulated=False)
        told = {"guarantees": guarantees.to_dict(), "cohort": facts.model_dump(), "training": training}
        runner = Runner.of(load_flat(self.network, progress.kept()), self.terms.train.device)
        probe = Prober(Ensemble([runner], [whitening], answering_for(facts)), facts).make()
        sums = {name: reply.facts for name, reply in self.sites.ask(Message("evaluate", told, probe)).items()}
        parts = {"facts": facts, "training": training, "whitening": whitening, "guarantees": guarantees, "probe": probe}
        model = model_of(self.terms, self.network, **parts)
        write_bytes(self.out / CURVES, curves_csv(progress.history))
        save_results(self.out, model, metrics_of(sums, guarantees, facts, training))


def _pooled(sites: list[Guarantees]) -> Guarantees:
    calibrations = {name: Calibration.joined([site.calibrations[name] for site in sites]) for name in sites[0].methods}
    return replace(sites[0], calibrations=calibrations, reference=reduce(add, (site.reference for site in sites)))


def _cohort_facts(sites: list[ModelFacts]) -> ModelFacts:
    """Where the sites differ, the model is described by whichever promises least."""
    levels = {site.white_level for site in sites} - {None}
    return sites[0].but(
        white_level=levels.pop() if len(levels) == 1 else None,  # then `predict` asks for one
        synthetic=any(site.synthetic for site in sites),
        unit="; ".join(sorted({site.unit for site in sites})),
        by_patient=all(site.by_patient for site in sites),
        calibrates_on="validation" if any(site.calibrates_on == "validation" for site in sites) else "calibration",
        blur_cuts=np.mean([site.blur_cuts for site in sites], axis=0).tolist(),
    )
