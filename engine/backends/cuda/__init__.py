"""Runs nets on NVIDIA GPUs, with kernels that numba-cuda compiles."""
