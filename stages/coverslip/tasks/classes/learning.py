"""A softmax over the classes."""

from torch import Tensor
from torch.nn import functional as F

from coverslip.tasks.base.learning import Learning, Tensors


class ClassLearning(Learning):
    def losses(self, raw: Tensors, truth: Tensor) -> Tensor:
        return F.cross_entropy(raw["values"], truth.long(), reduction="none", label_smoothing=self.loss.label_smoothing)

    def read(self, raw: Tensors) -> Tensors:
        return {"probabilities": raw["values"].softmax(1)}
