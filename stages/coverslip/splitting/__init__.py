"""Which patients go to which part, or to which fold."""
