"""A hospital's side: its own cases, its answer to each message, and the log of those answers."""

import hashlib
import hmac
import json
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from coverslip.cohort.blur import blur_score
from coverslip.cohort.cases import Cohort
from coverslip.cohort.images import read_image
from coverslip.cohort.ingest import ingest_site
from coverslip.cohort.split import split
from coverslip.core.arrays import read_arrays
from coverslip.core.errors import CoverslipError
from coverslip.core.files import write_bytes
from coverslip.core.parallel import each
from coverslip.deployment.keys import SiteKeys
from coverslip.deployment.results import save_results, working_in
from coverslip.deployment.sums import metrics_of, require_enough_patients, site_sums
from coverslip.deployment.supernode import SuperNode
from coverslip.deployment.terms import STUDY, Terms, differing
from coverslip.federation.client import Client
from coverslip.federation.learner import NetworkLearner, load_flat
from coverslip.federation.messages import Message
from coverslip.inference.applying import Applied
from coverslip.inference.folder import KEPT_FACTS, Model
from coverslip.inference.guarantees import Guarantees
from coverslip.inference.inferring import infer, training_moments
from coverslip.inference.outputs import WHITENING, Outputs
from coverslip.inference.probe import require_same_code
from coverslip.inference.running import Runner
from coverslip.learning.batches import store_prepared
from coverslip.learning.networks import Network
from coverslip.learning.trainer import Trainer
from coverslip.learning.workspace import run_fingerprint
from coverslip.reporting.evaluation import evaluate
from coverslip.training import PREPARED, training_cases

SENT, CASES = "sent.jsonl", "cases.csv"


def take_part(data: Path, terms: Terms, keys: SiteKeys, address: str, out: Path, timeout: float) -> None:
    with working_in(out) as work:
        site = Site(keys, terms, own_cohort(data, keys.name, terms), out, work)
        SuperNode(address, keys, timeout).serve(site.answer)
        if site.fault:
            raise site.fault


def own_cohort(data: Path, name: str, terms: Terms) -> Cohort:
    """The rows that this folder has in a pooled run. They are one site, whatever a `site` column calls them."""
    cohort = ingest_site(data, name, terms.ingest)
    for case in cohort.facts["left_out"]:
        print("left out {case}: {reason}".format(**case))
    cohort.cases["blur"] = list(each(lambda file: blur_score(read_image(file)), cohort.cases["image"], "scoring blur"))
    cohort = split(cohort, terms.split)
    for note in cohort.facts["notes"]:
        print(f"note: {note}")
    require_enough_patients(cohort)
    return Cohort(cohort.cases.assign(site=name), cohort.facts)


class Site:
    """Follows its own copy of the terms. From the coordinator it takes weights and numbers, but no setting or code."""

    def __init__(self, keys: SiteKeys, terms: Terms, cohort: Cohort, out: Path, work: Path) -> None:
        self.keys, self.terms, self.cohort, self.out, self.work = keys, terms, cohort, out, work
        self.listed = terms.listed()
        self.cases = training_cases(cohort.cases, [])
        self.fault: Exception | None = None
        store_prepared(self.cases, terms.train.image, work / PREPARED)

    def answer(self, message: Message) -> Message:
        steps = {
            "join": self._join,
            "moments": self._moments,
            "calibrate": self._calibrate,
            "evaluate": self._evaluate,
            "finish": lambda _: Message("finish"),
        }
        try:
            reply = steps[message.kind](message) if message.kind in steps else self.client.answer(message)
        except Exception as error:  # its words could name a file or a patient, so they stay here
            reply = self._stop(error, "its own terminal says why")
        self._log(reply)
        return reply

    def _stop(self, fault: Exception, reason: str) -> Message:
        self.fault = fault
        return Message("stopped", {"reason": reason})

    def _log(self, reply: Message) -> None:
        """Before the reply leaves, so that nothing is ever sent without a trace."""
        arrays = {
            name: {
                "dtype": str(array.dtype),
                "shape": array.shape,
                "sha256": hashlib.sha256(array.ravel().data).hexdigest(),
            }
            for name, array in reply.arrays.items()
        }
        time = datetime.now(UTC).isoformat(timespec="seconds")
        with (self.out / SENT).open("a") as log:
            print(json.dumps({"time": time, "kind": reply.kind, "facts": reply.facts, "arrays": arrays}), file=log)
        print(f"{time}  {reply.kind}: sending {reply.nbytes:,} bytes", flush=True)

    def _join(self, message: Message) -> Message:
        theirs, settings = message.facts["terms"], self.terms.train
        if keys := differing(self.listed, theirs):
            lines = [f"  {key}: {self.listed.get(key)!r} here, {theirs.get(key)!r} there" for key in keys]
            fault = CoverslipError("\n".join(["the coordinator's terms are not this site's:", *lines]))
            return self._stop(fault, f"it differs from the coordinator in {', '.join(keys)}")
        own = {"task": STUDY, "classes": 0, "settings": settings.model_dump(exclude={"sites", "federation"})}
        code = Path(settings.network.code) if settings.network.code else None
        self.network = Network.described(own | {"blueprint": message.facts["blueprint"]}, code)
        training = self.cases["part"] == "train"
        trainer = Trainer(self.network, self.cases, self.work / PREPARED)
        learner = NetworkLearner(trainer, np.flatnonzero(training), np.flatnonzero(~training))
        self.client = Client(self.keys.name, learner, self.terms.federation, settings.seed)
        return Message(message.kind, {"name": self.keys.name, "fingerprint": self._fingerprint()})

    def _fingerprint(self) -> str:
        """Changes with the data, but is keyed, so that nobody else can test a guess at the data against it."""
        plain = run_fingerprint(self.terms.train, self.cohort.cases.drop(columns=["image", "masks"]))
        return hmac.new(self.keys.secret, plain.encode(), "sha256").hexdigest()

    def _moments(self, message: Message) -> Message:
        self.runner = Runner(load_flat(self.network, message.arrays), self.terms.train.device)
        return Message(message.kind, arrays=vars(training_moments(self.runner, self.cohort.part("train"))))

    def _calibrate(self, message: Message) -> Message:
        conformal = self.terms.conformal
        infer(self.runner, self.cohort, message.arrays, self.work)
        guarantees = Guarantees.of(Outputs.load(self.work), conformal.chosen, conformal.alpha, conformal.delta)
        facts = {key: value for key, value in self.cohort.facts.items() if key in KEPT_FACTS}
        facts["blur_cuts"] = [float(f"{cut:.1g}") for cut in facts["blur_cuts"]]  # a quartile can be one case's score
        return Message(message.kind, {"guarantees": guarantees.to_dict(), "cohort": facts})

    def _evaluate(self, message: Message) -> Message:
        require_same_code(Applied(self.runner), message.arrays)
        outputs, guarantees = Outputs.load(self.work), Guarantees.from_dict(message.facts["guarantees"])
        evaluation = evaluate(outputs, guarantees, self.terms.conformal.resplits)
        sums, facts = site_sums(outputs, guarantees, evaluation), message.facts["cohort"]
        whitening = read_arrays(self.work / WHITENING)
        model = Model(self.network.description, facts, self.network.weights(), whitening, guarantees, message.arrays)
        write_bytes(self.out / CASES, evaluation.cases.to_csv(index=False).encode())
        metrics = metrics_of({self.keys.name: sums}, guarantees, facts, message.facts["training"])
        save_results(self.out, self.terms.model, model, metrics)
        return Message(message.kind, sums)
