"""The engine thread, and what the window runs on it."""
