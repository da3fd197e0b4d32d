"""The Runs tab, the queue and the training doctor."""
