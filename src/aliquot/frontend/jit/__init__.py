"""`jit`: runs a NumPy function over stand-ins for arrays, whose operations call `topi`. Start at `jitted`."""
