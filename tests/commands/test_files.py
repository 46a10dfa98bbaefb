"""What `predict` reads, holds and leaves behind."""

import json
import re
import shutil
import signal
import tracemalloc
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import pytest

from cohort.folders import make, write_dicom
from coverslip.core import parallel
from coverslip.core.errors import CoverslipError
from coverslip.core.params import read_study
from coverslip.formats.images import read_image
from coverslip.reporting.figures.worst import thumbnail
from coverslip.serving import cases
from coverslip.serving.predictor import Predictor
from project import ROOT

RELEASED = ROOT / "tests/released/format-1/segmentation"
MODEL, CASE = RELEASED / "model", min((RELEASED / "cases").iterdir())


def test_dicom_gets_the_answer_of_its_picture_and_other_files_are_counted(coverslip, tmp_path, capsys):
    folder, grey = tmp_path / "cases", read_image(CASE)[..., 0].copy()
    write_dicom(folder / "still", grey, PatientID="MRN-77")
    write_dicom(folder / "clip.dcm", np.stack([~grey, grey]), PatientID="MRN-77")
    shutil.copy(CASE, folder)
    (folder / "scan.nii").touch()
    coverslip("predict", MODEL, folder, "--frame", 2, "--out", tmp_path / "out")
    assert pd.read_csv(tmp_path / "out/predictions.csv")["safe_area"].round(4).value_counts().tolist() == [3]
    assert json.loads((tmp_path / "out/summary.json").read_text())["skipped"] == 1
    assert "Skipped 1 files" in capsys.readouterr().out
    assert not [file for file in tmp_path.glob("out/*.*") if b"MRN" in file.read_bytes()]


def test_an_empty_folder_is_filled_and_not_replaced(coverslip, tmp_path):
    (tmp_path / "lost+found").mkdir()
    before = tmp_path.stat().st_ino
    coverslip("predict", MODEL, CASE, "--out", tmp_path)
    assert tmp_path.stat().st_ino == before
    assert (tmp_path / "predictions.csv").is_file()
    assert not list(tmp_path.glob(".*"))


def test_init_fills_the_working_directory(coverslip, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    coverslip("init", ".")
    assert {".git", "stages", "params.yaml"} <= {path.name for path in Path().iterdir()}


def test_a_terminated_run_leaves_no_overlay(coverslip, tmp_path, monkeypatch):
    write_image = cases.write_image

    def write_and_terminate(*arguments):
        write_image(*arguments)
        assert signal.getsignal(signal.SIGTERM) != signal.SIG_DFL
        signal.raise_signal(signal.SIGTERM)

    monkeypatch.setattr(cases, "write_image", write_and_terminate)
    with pytest.raises(SystemExit, match="143"):
        coverslip("predict", MODEL, CASE, "--out", tmp_path / "out")
    assert not list(tmp_path.iterdir())


def test_no_batch_of_large_images_is_held(tmp_path, monkeypatch):
    monkeypatch.setattr(cases, "MOST_PIXELS_HELD", 1000)
    monkeypatch.setattr(parallel, "CORES", 1)
    large = cv2.resize(read_image(CASE), (600, 600))
    files = [tmp_path / f"{number}.bmp" for number in range(8)]
    for file in files:
        cv2.imwrite(str(file), large)
    predictor, peaks = Predictor(MODEL), []
    predictor.predict(CASE)
    for count in (1, 8):
        tracemalloc.start()
        predictor.predict(files[:count], out=tmp_path / f"out{count}")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] - peaks[0] < 3 * large.nbytes  # the last case lingers while the next is drawn
    assert read_image(tmp_path / "out8/overlays/7.png").shape == large.shape


def test_an_empty_params_file_gives_a_message(tmp_path):
    (tmp_path / "params.yaml").touch()
    with pytest.raises(CoverslipError, match="no study called grading"):
        read_study("grading", tmp_path / "params.yaml")


def test_a_sliver_of_an_image_has_a_thumbnail():
    assert thumbnail(np.zeros((4, 3000, 3), np.uint8)).startswith("data:image/jpeg")


def test_a_site_called_na_keeps_its_name(coverslip, tmp_path):
    rows = "".join(f"{number}.png,0.{number},{number},{'NA' if number % 2 else 'EU'}\n" for number in range(8))
    folder = make(
        tmp_path / "cohort", [f"{number}.png" for number in range(8)], cases="image,label,patient,site\n" + rows
    )
    coverslip("evaluate", RELEASED.with_name("cellularity") / "model", folder, "--out", tmp_path / "out")
    assert set(pd.read_csv(tmp_path / "out/test_cases.csv", keep_default_na=False)["site"]) == {"NA", "EU"}
    assert re.search(r">\s*NA\s*<", (tmp_path / "out/index.html").read_text())
