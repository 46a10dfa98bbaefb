"""Medical-imaging networks whose answers come with a guarantee."""

from os import PathLike, environ
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from coverslip.serving.predictor import Predictor

# Huge pages for large tensors, as NumPy has: faulting in small ones takes a third of a federated round's overhead on a
# CPU. torch reads this once, when it is imported.
environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")


def load(
    folder: str | PathLike[str],
    network_code: str | PathLike[str] | None = None,
    encoder: str | PathLike[str] | None = None,
) -> "Predictor":
    """Open a model folder, whose `predict` answers new cases as `coverslip predict` does.

    Args:
        folder: such as models/STUDY/MODEL.
        network_code: the file that defines the backbone, where it is your own.
        encoder: the folder of a frozen encoder's weights or the file of its code, where its name does not find it.
    """
    from coverslip.serving.predictor import Predictor  # every stage imports this package, and few need this

    return Predictor(folder, network_code, encoder)
