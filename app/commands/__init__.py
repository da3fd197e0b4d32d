"""The commands. Each module is the command of its name, and its docstring is the help.

A module has `add_flags(parser)` and `run(options)`, which returns the exit status or None. One without `add_flags`
is given its arguments as they were typed.
"""
