"""Training across sites that keep their images: the rules, the round loop and its simulation."""
