"""The CPU backend: plans operations as calls of vector kernels, which numba compiles."""
