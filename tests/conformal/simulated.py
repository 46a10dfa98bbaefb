"""Seeded outputs of imperfect models, for patients whose rows err together."""

import numpy as np

from coverslip.conformal import CUTS, Rows


def grades(generator, count, classes=4, **fields):
    """Probabilities that are right on average."""
    probabilities = generator.dirichlet(np.full(classes, 0.7), count)
    return Rows(probabilities=probabilities, labels=generator.multinomial(1, probabilities).argmax(axis=1), **fields)


def values(generator, count, noise=1.0, **fields):
    truth, difficulty = generator.normal(size=count), generator.uniform(0.2, 2, count)
    guess = truth + noise * difficulty * generator.normal(size=count)
    return Rows(
        prediction=guess, quantile_low=guess - difficulty, quantile_high=guess + difficulty, labels=truth, **fields
    )


def errors(residuals, **fields):
    """Rows whose ICP scores are exactly `residuals`."""
    return Rows(prediction=np.zeros(len(residuals)), labels=residuals, **fields)


def lesions(depths, **fields):
    """Images in which half of the lesion is found at the cut -depth, and the rest soon after."""
    missed = 1 / (1 + np.exp(np.clip(8 * (-CUTS - np.asarray(depths)[:, None]), -50, 50)))
    missed[:, -1] = 0
    area = np.tile(np.linspace(0.1, 1, len(CUTS)), (len(missed), 1))
    return Rows(missed=missed, area=area, **{"labels": np.ones(len(missed), bool)} | fields)


def patient_ids(generator, patients, most=6):
    return np.repeat(np.arange(patients), generator.integers(1, most + 1, patients))
