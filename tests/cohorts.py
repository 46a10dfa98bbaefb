"""Some of a project's own cases, laid out as a hospital would bring them."""

import shutil


def cohort_of(project, study, cases, folder, **columns):
    """The cases' raw files with a cases.csv, as a hospital would bring them."""

    def copied(file):
        return shutil.copy(project.folder / file, folder / file.replace("/", "-")).name

    folder.mkdir()
    table = cases[["site"]].assign(patient=cases["patient"], image=cases.get("slide_file", cases["image"]).map(copied))
    if study == "segmentation":
        table = table.assign(mask=cases["masks"].map(lambda files: list(map(copied, files)))).explode("mask")
    else:
        table["label"] = cases["label"]
    table.assign(**columns).to_csv(folder / "cases.csv", index=False)
    return folder
