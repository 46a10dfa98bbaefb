"""What a site or the coordinator will not go along with."""

import json
import shutil
import socket
import sys
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest
from PIL import Image

from coverslip.cohort.cases import ModelFacts
from coverslip.cohort.features import FeatureKind
from coverslip.commands.main import main
from coverslip.core.errors import CoverslipError
from coverslip.core.files import read_json
from coverslip.core.settings import merged
from coverslip.federation.client import Client
from coverslip.federation.messages import Message
from coverslip.federation.remote import options, sums
from coverslip.federation.remote import terms as terms_module
from coverslip.federation.remote.cohort import own_cohort
from coverslip.federation.remote.coordinator import lead
from coverslip.federation.remote.facts import adopted, pooled, require_own_encoder
from coverslip.federation.remote.keys import CoordinatorKeys, SiteKeys
from coverslip.federation.remote.results import working_in
from coverslip.federation.remote.site import Site, take_part
from coverslip.federation.remote.terms import Terms, differing
from coverslip.tasks.mask.evaluation import MaskEvaluating
from federation.remote.studies import STUDIES
from small_runs import small

pytestmark = pytest.mark.distributed


@pytest.fixture
def terms(federation):
    return lambda model="fedavg", **changes: Terms.read(
        federation.params("changed.yaml", **changes), "segmentation", model
    )


@pytest.fixture
def failing_run(federation, tmp_path, monkeypatch):
    """Runs two sites as threads, which fail on a private file if asked to train. Returns the coordinator's error."""

    def fail(self, message):
        raise OSError("/ward 7/Jane Doe.png is unreadable")

    monkeypatch.setattr(Client, "answer", fail)
    shutil.copytree(federation.folder / "keys", tmp_path / "keys", ignore=shutil.ignore_patterns("south*"))
    for name in ("north", "west"):
        shutil.copytree(federation.folder / "cohort" / name, tmp_path / "cohort" / name)

    def run(led, followed):
        with ThreadPoolExecutor() as pool, socket.create_server(("127.0.0.1", 0)) as listener:
            address = f"127.0.0.1:{listener.getsockname()[1]}"
            for name in ("north", "west") if followed else ():
                keys = SiteKeys.load(tmp_path / "keys" / name)
                pool.submit(take_part, tmp_path / "cohort" / name, followed, keys, address, tmp_path / name, 0)
            with pytest.raises(CoverslipError) as error:
                lead(led, CoordinatorKeys.load(tmp_path / "keys/coordinator"), listener, tmp_path / "run", 300)
        return str(error.value)

    return run


def test_a_site_insists_on_the_secure_sum_that_it_agreed_to(failing_run, terms, tmp_path):
    error = failing_run(led=terms("fedavg"), followed=terms("secure"))
    assert "north has stopped" in error
    assert "train.federation.secure_sum.bound" in error
    assert [json.loads(line)["kind"] for line in (tmp_path / "north/sent.jsonl").open()] == ["stopped"]


def test_a_sites_own_error_stays_at_the_site(failing_run, terms, tmp_path):
    error = failing_run(terms(), terms())
    assert "north has stopped: its own terminal says why" in error
    assert "Jane" not in error + (tmp_path / "north/sent.jsonl").read_text()


def test_a_run_resumes_with_its_secret_and_under_nothing_else(failing_run, terms, tmp_path):
    agreed, work = terms("secure"), tmp_path / "run/unfinished"
    failing_run(agreed, agreed)
    began = read_json(work / "run.json")
    assert work.stat().st_mode & 0o077 == 0
    assert "its own terminal" in failing_run(agreed, agreed)
    assert read_json(work / "run.json") == began

    unmasked = terms("secure", models={"secure": {"federation": {"secure_sum": None}}})
    assert "began: train.federation.secure_sum.bound." in failing_run(unmasked, None)

    file = next((tmp_path / "cohort/west").rglob("case???.png"))
    picture = Image.open(file)
    picture.putpixel((0, 0), 255 - picture.getpixel((0, 0)))
    picture.save(file)
    assert "began: west." in failing_run(agreed, agreed)


def test_terms_cover_versions_and_code_but_not_hardware(terms, monkeypatch, tmp_path):
    agreed = terms().listed()
    assert not differing(agreed, terms(train={"device": "auto"}, ingest={"leave_out_bad": True}).listed())
    assert differing(agreed, terms(split={"seed": 1}).listed()) == ["split.seed"]
    library = shutil.copytree(terms_module.LIBRARY, tmp_path / "library")
    monkeypatch.setattr(terms_module, "LIBRARY", library)
    (library / "template").mkdir()  # which a wheel has, and a checkout has not
    (library / "template/train.py").write_text("")
    assert not differing(agreed, terms().listed())
    (library / "federation/masking.py").write_text("")
    assert differing(agreed, terms().listed()) == ["code.coverslip"]
    monkeypatch.setattr(terms_module, "version", lambda package: "0")
    assert {"version.coverslip", "version.flwr", "version.timm"} < set(differing(agreed, terms().listed()))


def test_a_site_runs_no_code_that_the_coordinator_names(federation, terms, tmp_path):
    (tmp_path / "theirs.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    agreed = terms()
    site = west(federation, agreed, tmp_path)
    name = f"{tmp_path / 'theirs.py'}:build"
    for term in ("train.network.name", "backbone.architecture", "backbone.arguments.checkpoint_path"):
        assert site.answer(Message("join", {"terms": agreed.listed() | {term: name}})).kind == "stopped"
    assert site.answer(Message("join", {"terms": agreed.listed(), "blueprint": {"architecture": name}})).kind == "join"
    assert site.network.description.blueprint.architecture == "test_resnet"
    assert not (tmp_path / "ran").exists()


def west(federation, agreed, folder):
    cohort = own_cohort(federation.folder / "cohort/west", "west", agreed, folder)
    return Site(SiteKeys.load(federation.folder / "keys/west"), agreed, cohort, folder, folder)


def test_a_site_that_changes_its_device_is_the_same_site(federation, terms, tmp_path):
    joining = Message("join", {"terms": terms().listed()})
    before, after = (
        west(federation, terms(train={"device": device}), tmp_path).answer(joining) for device in ("cpu", "auto")
    )
    assert before.facts["fingerprint"] == after.facts["fingerprint"]


def test_a_second_copy_of_a_running_site_says_what_it_is(federation, terms, tmp_path):
    twin = west(federation, terms(), tmp_path)
    assert twin.answer(Message("train")).kind == "stopped"
    assert isinstance(twin.fault, CoverslipError)
    assert "another process is taking part as west" in str(twin.fault)


def test_a_part_too_small_to_hide_a_patient_is_refused(federation, terms):
    with pytest.raises(CoverslipError, match=r"the test part has too few patients with a lesion \(1\)"):
        own_cohort(federation.folder / "cohort/west", "west", terms(split={"test": 0.01}), federation.folder)


@pytest.mark.parametrize(("without_lesion", "told"), [(0, 0), (1, None), (2, None), (3, 3)])
def test_false_masses_of_very_few_healthy_patients_are_withheld(without_lesion, told):
    free = pd.Series(range(9)) < without_lesion
    terms = pd.DataFrame({"lesion_free": free, "false_on_free": free}, dtype=float)
    assert sums.summed(terms, pd.Series(range(9)), MaskEvaluating.among)["false_on_free"] == told


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"model": "central"}, "has no federation section"),
        ({"model": "other"}, "is not among segmentation.models"),
        ({"models": {"fedavg": {"federation": {"divide": [2]}}}}, "divide is for a simulation"),
        ({"models": {"fedavg": {"sites": ["north"]}}}, "sites is for a simulation"),
        ({"split": {"hold_out_sites": ["west"]}}, "hold_out_sites is for a simulation"),
        ({"conformal": {"run": ["own"], "methods": {"own": {"score": "risk", "group": "ward"}}}}, "by site"),
    ],
)
def test_settings_that_need_pooled_data_are_refused(terms, changes, words):
    with pytest.raises(CoverslipError, match=words):
        terms(**changes)


@pytest.mark.parametrize(
    ("study", "changes", "words"),
    [
        ("slides", {"ingest": {"classes": None}}, "list them in slides.ingest.classes"),
        ("slides", {"conformal": {"delta": 0.05}}, "delta does not apply to fedavg"),
        ("slides", {"conformal": {"methods": {"aps": {"score": "aps", "group": "ward"}}}}, "only by site, blur or"),
        ("slides", {"conformal": {"positive": "cancer"}}, "conformal.positive"),
        ("patches", {"ingest": {"range": None}}, "give patches.ingest.range"),
        ("patches", {"conformal": {"methods": {"icp": {"score": "icp", "percentile": True}}}}, "icp does not apply"),
    ],
)
def test_what_sites_could_not_do_alike_is_refused(tmp_path, study, changes, words):
    (tmp_path / "params.yaml").write_text(json.dumps({study: merged(STUDIES[study], changes)}))
    with pytest.raises(CoverslipError, match=words):
        Terms.read(tmp_path / "params.yaml", study, "fedavg")


def test_sites_bring_one_kind_of_case_and_adopt_no_other():
    images = ModelFacts(task="grades", classes=["0", "1"], blur_cuts=[10, 20])
    slides = images.but(tiles=STUDIES["slides"]["tiles"], blur_cuts=[30, 40])
    with pytest.raises(CoverslipError, match=r"tiles\.tile_px: None at east, 64 at west"):
        pooled({"east": images, "west": slides})
    assert adopted(images, slides.but(classes=["a", "b"])) == images.but(blur_cuts=[30, 40])


def test_sites_agree_on_their_features():
    def of(**kinds):
        return pooled({site: ModelFacts(task="grades", features=kind) for site, kind in kinds.items()}).features

    unnamed, named = FeatureKind(width=8), FeatureKind(width=8, encoder="uni")
    assert of(east=unnamed, west=named) == named
    with pytest.raises(CoverslipError, match="east has 8 features from an unnamed encoder, and west has 9"):
        of(east=unnamed, west=FeatureKind(width=9))
    with pytest.raises(CoverslipError, match="north has 8 features from uni, and west has 8 features from phikon"):
        of(east=unnamed, north=named, west=FeatureKind(width=8, encoder="phikon"))


def test_the_coordinator_runs_no_encoder_that_only_a_site_names():
    facts = ModelFacts(task="grades", features=FeatureKind(width=8), encoder={"name": "networks/theirs.py:build"})
    with pytest.raises(CoverslipError, match="the coordinator's encoder is another"):
        require_own_encoder(facts, small())


def test_a_folder_serves_one_run_and_one_process(tmp_path):
    with working_in(tmp_path):
        (tmp_path / "metrics.json").touch()
        with pytest.raises(CoverslipError, match="another process"), working_in(tmp_path):
            pass
    with pytest.raises(CoverslipError, match="not empty"), working_in(tmp_path):
        pass


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("keys a --out new", "at least 2"),
        ("keys a A --out new", "a name of its own"),
        ("keys a Coordinator --out new", "a name of its own"),
        ("keys a ../b --out new", "should match"),
        ("keys a b --host hub:9092 --out new", "without a port"),
        ("keys a b --out keys", "not empty"),
        ("coordinate --keys keys/north --out new", "is not the coordinator folder"),
        ("site cohort/north --keys keys/coordinator --out new", "is not one of the site folders"),
        ("site cohort/north --keys keys/north --out cohort/north/new", "never writes to its inputs"),
        ("site cohort/north --keys keys/north --out new --params none.yaml", "none.yaml"),
    ],
)
def test_a_mistake_on_the_command_line_is_named(federation, monkeypatch, command, words):
    monkeypatch.chdir(federation.folder)
    monkeypatch.setattr(sys, "argv", ["coverslip", *command.split()])
    with pytest.raises(SystemExit, match=words):
        main()
    assert not list(federation.folder.rglob("new"))


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "flwr", None)
    with pytest.raises(CoverslipError, match=r"\[flower\]"):
        options.require_flower()


def test_each_party_gets_only_its_own_secret(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["coverslip", "keys", "a", "b", "--out", str(tmp_path / "keys")])
    main()
    files = [file for file in (tmp_path / "keys").rglob("*") if file.is_file()]
    secrets = {file.parent.name: file.read_text() for file in files if "PRIVATE" in file.read_text()}
    assert sorted(secrets) == ["a", "b", "coordinator"]
    assert len(set(secrets.values())) == 3
    assert not any(file.stat().st_mode & 0o077 for file in files)
