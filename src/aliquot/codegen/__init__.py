"""From lowered functions to machine code."""
