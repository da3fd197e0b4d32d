"""Databases, image files and data sets, and the preprocessing that turns them into blobs."""
