"""Each module writes one kind of kernel as Python source. Sizes and strides are arguments, never part of it."""
