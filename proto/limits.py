"""How much a prototxt may hold. Past these a file is no net, and reading it would take minutes."""

MAX_TEXT_BYTES = 8 << 20
MAX_LAYERS = 20_000  # or other top-level fields
MAX_DEPTH = 32  # of blocks within blocks
MAX_BLOCK_WORDS = 100_000  # names, values and marks in one top-level block
MAX_MISTAKES = 50  # that are reported for one block
