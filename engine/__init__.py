"""Layers, net analysis, training and data."""
