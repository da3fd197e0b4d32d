"""Training on from weights that exist already."""
