"""Compiled loops over buffers: Python files that Cython compiles. They import nothing from above."""
