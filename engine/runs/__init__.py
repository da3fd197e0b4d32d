"""Training runs, kept as folders that the window and the command line both write and read."""
