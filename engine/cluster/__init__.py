"""Synchronous data-parallel training over MPI. Rank 0 runs the solver, and the others help with each step."""
