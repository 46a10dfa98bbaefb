import json
import os
import socket
import subprocess
import sys
import time
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import psutil
import pytest
import torch

from coverslip.core.files import read_json
from coverslip.core.fingerprints import LIBRARY
from coverslip.core.settings import merged
from coverslip.federation.remote import wire
from coverslip.federation.remote.coordinator import lead
from coverslip.federation.remote.keys import CoordinatorKeys, Members, make_keys
from coverslip.federation.remote.terms import Terms
from coverslip.ingest.folders import subfolders
from federation.remote.studies import DRAW, OWN, STUDIES

PATIENCE = 600  # seconds; only a failing test waits this long


class Federation:
    """A study's phantom hospitals with their keys, and the real commands, as processes on loopback."""

    def __init__(self, folder, study, run_stage):
        self.folder, self.study, self.run_stage, self.started = folder, study, run_stage, []
        DRAW[study](folder / "cohort")
        self.sites = [site.name for site in subfolders(folder / "cohort")]
        make_keys(folder / "keys", Members(sites=list(self.sites)))
        self.params("params.yaml")
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.address = f"127.0.0.1:{self.port}"

    def params(self, name, **changes):
        (self.folder / name).write_text(json.dumps({self.study: merged(STUDIES[self.study], changes)}))
        return self.folder / name

    def site(self, name, model):
        where = ("--keys", f"keys/{name}", "--out", f"{model}/{name}", "--coordinator", self.address)
        return self._start("site", f"cohort/{name}", *where, "--model", model)

    def coordinator(self, model):
        where = ("--keys", "keys/coordinator", "--out", f"{model}/coordinator", "--listen", self.address)
        return self._start("coordinate", *where, "--model", model)

    def terms(self, **changes):
        return Terms.read(self.params("changed.yaml", **changes), self.study, "fedavg")

    def lead(self, **taps):
        """Coordinate `fedavg` in this process, with those functions of `wire` replaced."""
        keys = CoordinatorKeys.load(self.folder / "keys/coordinator")
        with pytest.MonkeyPatch.context() as patch, socket.create_server(("127.0.0.1", self.port)) as listener:
            patch.chdir(self.folder)
            for name, tap in taps.items():
                patch.setattr(wire, name, tap)
            lead(self.terms(), keys, listener, self.folder / "fedavg/coordinator", PATIENCE)

    @cached_property
    def received(self):
        """Every message that reaches the coordinator of a `fedavg` run."""
        messages, message_of = [], wire.message_of
        sites = [self.site(name, "fedavg") for name in self.sites]
        self.lead(message_of=lambda content: messages.append(message_of(content)) or messages[-1])
        for site in sites:
            site.succeeds()
        return messages

    @cached_property
    def simulated(self):
        """The folder, once the pipeline's own stages have run on all the sites' data."""
        models = STUDIES[self.study]["run"]
        steps = [[step] for step in ("ingest", "tiles", "mosaic", "blur", "split")]
        steps += [[step, model] for model in models for step in ("embed", "train", "infer", "calibrate")]
        steps += [["evaluate"], *(["package", model] for model in models)]
        threads = torch.get_num_threads()
        torch.set_num_threads(1)  # as the sites have: Adam magnifies a difference in rounding
        for step, *model in steps:
            self.run_stage(self.folder, step, self.study, *model)
        torch.set_num_threads(threads)
        return self.folder

    def generated(self, *parts):
        return self.simulated.joinpath("data/generated", self.study, *parts)

    def metrics(self, party):
        assert self.received
        return read_json(self.folder / "fedavg" / party / "metrics.json")[self.study]["fedavg"]

    def sent_by(self, site, model):
        return [json.loads(line) for line in (self.folder / model / site / "sent.jsonl").read_text().splitlines()]

    def _start(self, *arguments):
        output = self.folder / f"output-{len(self.started)}.txt"
        options = ["--timeout", str(PATIENCE), *([] if self.study == "segmentation" else ["--study", self.study])]
        command = [Path(sys.executable).with_name("coverslip"), *arguments, *options]
        env = os.environ | {"OMP_NUM_THREADS": "1", "PYTHONPATH": str(LIBRARY.parent)}
        with output.open("w") as file:
            self.started.append(Command(command, output, cwd=self.folder, env=env, stdout=file, stderr=file))
        return self.started[-1]

    def survivors(self):
        """Each command leads a session of its own, which whatever it starts inherits."""
        sessions, found = {command.pid for command in self.started}, []
        for pid in psutil.pids():
            with suppress(ProcessLookupError):
                found += [pid] * (os.getsid(pid) in sessions)
        return found


class Command(subprocess.Popen):
    def __init__(self, command, output, **options):
        super().__init__(command, start_new_session=True, **options)
        self.output = output

    def says(self, text):
        deadline = time.monotonic() + PATIENCE
        while self.poll() is None and text not in self.output.read_text() and time.monotonic() < deadline:
            time.sleep(0.01)
        assert text in self.output.read_text(), self.output.read_text()

    def succeeds(self):
        assert self.wait(PATIENCE) == 0, self.output.read_text()

    def is_killed(self):
        assert self.poll() is None, self.output.read_text()
        self.kill()
        self.wait()


@pytest.fixture(scope="package")
def federations(tmp_path_factory, run_stage):
    """By study, each made when it is first asked for."""
    made = {}

    def federation(study):
        made[study] = made.get(study) or Federation(tmp_path_factory.mktemp("federation"), study, run_stage)
        return made[study]

    yield federation
    for command in (command for each in made.values() for command in each.started):
        command.kill()
        command.wait()


@pytest.fixture(scope="package")
def federation(federations):
    return federations("segmentation")


@pytest.fixture(scope="package", params=OWN)
def each(federations, request):
    """The federation of each study in turn, after its `fedavg` run."""
    federation = federations(request.param)
    assert federation.received
    return federation
