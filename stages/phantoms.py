"""Draw a synthetic cohort in the real data's layout."""

from coverslip.config.phantoms import PhantomSettings
from coverslip.core.files import atomic_write
from coverslip.core.stage import Stage, run
from coverslip.phantoms import biopsies, patches, ultrasound

DRAW = {"grading": biopsies.draw, "cellularity": patches.draw, "segmentation": ultrasound.draw}


def main(stage: Stage) -> None:
    with atomic_write(stage.folder("phantoms")) as folder:
        folder.mkdir()
        DRAW[stage.study](folder, PhantomSettings(**stage.params["phantoms"]))
        (folder / "SYNTHETIC.txt").write_text("These images were drawn by a program. They show no patient.\n")


if __name__ == "__main__":
    run(main)
