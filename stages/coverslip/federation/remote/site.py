"""A hospital's side: its own cases, its answer to each message, and the log of those answers."""

import hmac
from pathlib import Path

from coverslip.blur.across_sites import as_federated, coarse_cuts
from coverslip.cohort.cases import Cohort, ModelFacts, seen_in_training
from coverslip.config.federation import ModelSettings
from coverslip.core.errors import CoverslipError
from coverslip.core.files import write_bytes, write_json
from coverslip.core.paths import CASES
from coverslip.evaluation.model import evaluate
from coverslip.federation.client import Client
from coverslip.federation.learner import NetworkLearner, load_flat
from coverslip.federation.messages import Message
from coverslip.federation.private_steps import PrivateClient
from coverslip.federation.remote.cohort import own_cohort
from coverslip.federation.remote.facts import adopted
from coverslip.federation.remote.keys import SiteKeys
from coverslip.federation.remote.log import log_sent
from coverslip.federation.remote.pooling import metrics_of
from coverslip.federation.remote.results import model_of, require_unchanged, save_results, working_in
from coverslip.federation.remote.sums import site_sums
from coverslip.federation.remote.supernode import SuperNode
from coverslip.federation.remote.terms import EACH_MACHINE_CHOOSES, Terms, differences, differing, flat
from coverslip.inference.cohort import infer, training_moments
from coverslip.inference.ensemble import Ensemble
from coverslip.inference.guarantees import Guarantees
from coverslip.inference.outputs import Outputs, answering_for
from coverslip.inference.probe import Prober
from coverslip.inference.runner import Runner
from coverslip.networks.network import Network
from coverslip.privacy.cohort import familiar_cases
from coverslip.privacy.gradients import Patients
from coverslip.training.fit import PREPARED, prepare
from coverslip.training.trainer import Trainer, training_and_validation
from coverslip.training.workspace import run_fingerprint

PATHS = ["image", "masks", "slide_file", "bag"]  # a folder that has only moved holds the same data


def take_part(data: Path, terms: Terms, keys: SiteKeys, address: str, out: Path, timeout: float) -> None:
    with working_in(out) as work:
        site = Site(keys, terms, own_cohort(data, keys.name, terms, work), out, work)
        SuperNode(address, keys, timeout).serve(site.answer)
        if site.fault:
            raise site.fault


class Site:
    """Follows its own copy of the terms. From the coordinator it takes weights and numbers, but no setting or code."""

    def __init__(self, keys: SiteKeys, terms: Terms, cohort: Cohort, out: Path, work: Path) -> None:
        self.keys = keys
        self.terms = terms
        self.cohort = cohort
        self.out = out
        self.work = work
        self.listed = terms.listed()
        self.cases = seen_in_training(cohort.cases, []).reset_index(drop=True)
        self.familiar = familiar_cases(cohort, terms.train)
        self.facts = cohort.facts.for_model().but(blur_cuts=coarse_cuts(self.familiar))
        self.joined = False
        self.fault: Exception | None = None
        self.fingerprint = self._fingerprint()
        self.prepared = work / self.fingerprint  # so that no run resumes on cases that have since changed
        prepare(terms.task, self.cases, terms.train, self.prepared)

    def answer(self, message: Message) -> Message:
        steps = {
            "join": self._join,
            "moments": self._moments,
            "calibrate": self._calibrate,
            "evaluate": self._evaluate,
            "finish": lambda _: Message("finish"),
        }
        try:
            if not self.joined and message.kind not in ("join", "finish"):
                raise CoverslipError(f"another process is taking part as {self.keys.name}; run one for each key")
            reply = steps[message.kind](message) if message.kind in steps else self.client.answer(message)
        except Exception as error:  # its words could name a file or a patient, so they stay here
            reply = self._stop(error, "its own terminal says why")
        log_sent(reply, self.out)  # before it leaves, so that nothing is ever sent without a trace
        return reply

    def _stop(self, fault: Exception, reason: str) -> Message:
        self.fault = fault
        return Message("stopped", {"reason": reason})

    def _join(self, message: Message) -> Message:
        theirs = message.facts["terms"]
        settings = self.terms.train
        if keys := differing(self.listed, theirs):
            lines = differences(self.listed, theirs, "here", "there")
            fault = CoverslipError("\n".join(["the coordinator's terms are not this site's:", *lines]))
            return self._stop(fault, f"it differs from the coordinator in {', '.join(keys)}")
        self.network = Network.for_facts(self.facts, settings, download=False)  # its weights come with each round
        self.client = self._client(Trainer(self.network, self.cases, self.prepared / PREPARED))
        self.joined = True
        told = {"name": self.keys.name, "fingerprint": self.fingerprint, "cohort": self.facts.model_dump()}
        return Message(message.kind, told)

    def _client(self, trainer: Trainer) -> Client | PrivateClient:
        training, validation = training_and_validation(self.cases)
        if self.terms.train.privacy:
            return PrivateClient(self.keys.name, Patients(trainer, self.cases), validation, self._ledger())
        learner = NetworkLearner(trainer, training, validation)
        return Client(self.keys.name, learner, self.terms.federation, self.terms.train.seed)

    def _ledger(self) -> Path:
        """It outlives a change of data. Steps that were paid for under one budget would be miscounted under another."""
        folder = self.work / "ledger"
        budget = flat(self.terms.train.model_dump(mode="json", include={"privacy", "epochs"}), "train.")
        require_unchanged(folder / "budget.json", "terms of privacy", budget, self.out)
        write_json(folder / "budget.json", {"terms of privacy": budget})
        return folder

    def _fingerprint(self) -> str:
        """Changes with the data, but is keyed, so that nobody else can test a guess at the data against it."""
        agreed = self.terms.train.model_copy(
            update={name: ModelSettings.model_fields[name].default for name in EACH_MACHINE_CHOOSES}
        )
        plain = run_fingerprint(self.terms.task, agreed, self.cohort.cases.drop(columns=PATHS, errors="ignore"))
        return hmac.new(self.keys.secret, plain.encode(), "sha256").hexdigest()

    def _moments(self, message: Message) -> Message:
        self.runner = Runner.of(load_flat(self.network, message.arrays), self.terms.train.device)
        return Message(message.kind, arrays=vars(training_moments(self.runner, self.familiar)))

    def _calibrate(self, message: Message) -> Message:
        self.model_facts = adopted(self.facts, ModelFacts(**message.facts["cohort"]))
        self.ensemble = Ensemble([self.runner], [message.arrays], answering_for(self.model_facts))
        infer(self.ensemble, as_federated(self.cohort, [self.keys.name], self.model_facts.blur_cuts), self.work)
        guarantees = Guarantees.of(Outputs.load(self.work), self.terms.conformal)
        return Message(message.kind, {"guarantees": guarantees.to_dict()})

    def _evaluate(self, message: Message) -> Message:
        facts = self.model_facts
        Prober(self.ensemble, facts).require_same_code(message.arrays)
        guarantees = Guarantees.from_dict(message.facts["guarantees"])
        evaluation = evaluate(Outputs.load(self.work), guarantees, self.terms.conformal.resplits)
        sums = site_sums(evaluation, guarantees)
        training = message.facts["training"]
        (whitening,) = self.ensemble.whitenings
        parts = {"facts": facts, "training": training, "whitening": whitening, "guarantees": guarantees}
        model = model_of(self.terms, self.network, probe=message.arrays, **parts)
        write_bytes(self.out / CASES, evaluation.cases.to_csv(index=False).encode())
        metrics = metrics_of({self.keys.name: sums}, guarantees, facts, training) | evaluation.details["metrics"]
        save_results(self.out, model, metrics)
        return Message(message.kind, sums)
