"""Each module holds a single-threaded kernel, and the step that cuts work into calls of it."""
