"""The window, its panels, the command line and the engine thread."""
