"""The intermediate representation: immutable expressions, loops, blocks and buffers, and what they mean."""

# Importing them gives every node its `repr` and `script`, and a function its `specialize`.
from aliquot.ir import fixing, printer, script_printer  # noqa: F401
