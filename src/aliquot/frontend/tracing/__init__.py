"""Tracing: NumPy's operations on stand-ins for arrays, each of which writes te stages."""
