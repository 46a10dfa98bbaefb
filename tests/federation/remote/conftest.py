import json
import os
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from coverslip.config.phantoms import PhantomSettings
from coverslip.core.fingerprints import LIBRARY
from coverslip.core.settings import merged
from coverslip.federation.remote.keys import Members, make_keys
from coverslip.phantoms.ultrasound import draw

PATIENCE = 600  # seconds; only a failing test waits this long
STUDY = {
    "data": "data",
    "phantoms": {"patients": 96},
    "ingest": {},
    "split": {"validation": 0.2, "calibration": 0.25, "test": 0.2, "min_calibration": 0},
    "train": {
        "epochs": 8,
        "batch": 4,
        "device": "cpu",
        "precision": "float32",
        "network": {"name": "test_resnet", "pretrained": False, "freeze_batchnorm": True},
        "image": {"pixels": 32, "grey": True},
        "loss": {"name": "dice"},
        "optimizer": {"lr": 0.003},
        "augment": {"flip": "horizontal"},
    },
    "models": {
        "central": {},
        "fedavg": {"federation": {}},
        "secure": {"federation": {"secure_sum": {}, "server_momentum": 0.5}},
    },
    "run": ["fedavg", "secure"],
    "conformal": {"alpha": 0.3, "resplits": 200, "run": ["risk_site", "risk_federated"]},
}


class Federation:
    """Three phantom hospitals with their keys, and the real commands, as processes on loopback."""

    sites = ("north", "south", "west")

    def __init__(self, folder):
        self.folder, self.started = folder, []
        draw(folder / "data", PhantomSettings(**STUDY["phantoms"]))
        make_keys(folder / "keys", Members(sites=list(self.sites)))
        self.params("params.yaml")
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.address = f"127.0.0.1:{self.port}"

    def params(self, name, **changes):
        (self.folder / name).write_text(json.dumps({"segmentation": merged(STUDY, changes)}))
        return self.folder / name

    def site(self, name, model):
        where = ("--keys", f"keys/{name}", "--out", f"{model}/{name}", "--coordinator", self.address)
        return self._start("site", f"data/{name}", *where, "--model", model)

    def coordinator(self, model):
        where = ("--keys", "keys/coordinator", "--out", f"{model}/coordinator", "--listen", self.address)
        return self._start("coordinate", *where, "--model", model)

    def _start(self, *arguments):
        output = self.folder / f"output-{len(self.started)}.txt"
        command = [Path(sys.executable).with_name("coverslip"), *arguments, "--timeout", str(PATIENCE)]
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
def federation(tmp_path_factory):
    federation = Federation(tmp_path_factory.mktemp("federation"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("no_proxy", "127.0.0.1")
        yield federation
    for command in federation.started:
        command.kill()
        command.wait()
