"""From a trained network to answers: saved outputs, guarantees and the model folder."""
