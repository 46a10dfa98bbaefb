"""Reports in a real browser, and made-up studies whose outputs need no training."""

from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pandas as pd
from ruamel.yaml import YAML

from coverslip.cohort.cases import Cohort, Facts
from coverslip.core.arrays import record_writer
from coverslip.core.files import write_bytes, write_json
from coverslip.formats.images import write_image

PHONE, A4, DESK = 390, 688, 1200  # A4 between its margins


def opened(browser, folder, study="mine", width=DESK):
    """The page, and everything that it asked for or complained of."""
    page = browser.new_page(viewport={"width": width, "height": 900}, offline=True)
    noted = []
    file = (folder / f"reports/{study}/index.html").as_uri()
    page.on("request", lambda request: request.url == file or noted.append(request.url))
    page.on("console", lambda message: noted.append(message.text))
    page.goto(file)
    return page, noted


def out_of_sight(page, width):
    """Whatever is hidden, cut off, or spills from its cell. Only A4 is printed."""
    page.set_viewport_size({"width": width, "height": 900})
    page.emulate_media(media="print" if width == A4 else "screen")
    return page.evaluate(
        """width => [...document.querySelectorAll("img, tbody th, td, p, h1, h2, h3, dd, li, figcaption")]
            .filter(each => !each.checkVisibility() || each.getBoundingClientRect().right > width
                || each.scrollWidth > each.clientWidth + 1)
            .map(each => each.outerHTML.slice(0, 120))""",
        width,
    )


def collisions(page, figure):
    """The texts of an SVG that overlap another, or leave the picture."""
    page.goto(figure.as_uri())
    return page.evaluate(
        """() => {
            const frame = document.documentElement.getBoundingClientRect()
            const texts = [...document.querySelectorAll("text")].map(text => [text, text.getBoundingClientRect()])
            const overlap = (a, b) => Math.min(a.right, b.right) - Math.max(a.left, b.left) > 2
                && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 3
            const outside = box => box.left < frame.left - 2 || box.right > frame.right + 2
                || box.top < frame.top - 2 || box.bottom > frame.bottom + 2
            return texts
                .filter(([text, box]) => outside(box)
                    || texts.some(([other, its]) => other !== text && overlap(box, its)))
                .map(([text]) => text.textContent)
        }"""
    )


def made_up_cases(labels, sites, parts):
    """A patient a case. `parts` holds the number of cases in each."""
    count = sum(parts.values())
    names = [f"case {index}" for index in range(count)]
    columns = {"case": names, "patient": names, "unit": names, "image": "grey.png", "blur_group": "sharp"}
    columns |= {"label": np.resize(labels, count), "site": np.resize(sites, count)}
    return pd.DataFrame(columns | {"part": np.repeat(list(parts), list(parts.values()))})


@dataclass
class MadeUp:
    """The study `mine`, as `infer` would leave it."""

    cases: pd.DataFrame
    facts: Facts
    outputs: dict  # by model, then by name
    conformal: dict
    training: dict = field(default_factory=dict)  # by model

    def report(self, folder, run_stage):
        generated = folder / "data/generated/mine"
        study = {"task": self.facts.task, "data": "cohorts/2026", "run": list(self.outputs)}
        YAML().dump({"mine": study | {"conformal": {"resplits": 200} | self.conformal}}, folder / "params.yaml")
        write_image(folder / "grey.png", np.full((40, 60), 128, np.uint8))
        Cohort(self.cases, self.facts).save(generated / "split")
        run = partial(run_stage, folder)
        for model, outputs in self.outputs.items():
            Cohort(self.cases, self.facts).save(generated / "infer" / model)
            with record_writer(generated / "infer" / model / "outputs.npy", len(self.cases)) as write:
                for values in zip(*outputs.values(), strict=True):
                    write(dict(zip(outputs, map(np.asarray, values), strict=True)) | {"distance": np.array(1.0)})
            write_json(generated / "train" / model / "training.json", self.training.get(model, {}))
            curves = b"epoch,val_loss\n1,2\n2,1\n" if model in self.training else b"epoch,loss,val_loss\n1,3,2\n2,1,1\n"
            write_bytes(folder / f"reports/mine/curves/{model}.csv", curves)
            run("calibrate", "mine", model)
        for step in ("evaluate", "plot", "report"):
            run(step, "mine")
        return folder
