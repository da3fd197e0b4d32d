"""Classifying drawings and pictures with a trained net."""
