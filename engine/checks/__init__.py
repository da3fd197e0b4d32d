"""The searches for problems, one topic a module. `engine.check` and `engine.analysis` run them."""
