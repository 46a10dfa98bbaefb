"""How a case's file reaches a network: as an image, as a slide's mosaic, or as a bag of features."""
