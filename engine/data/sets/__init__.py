"""Data sets: a training database, a test database, their mean and their class names, in a project's data folder."""
