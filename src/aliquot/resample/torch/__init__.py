"""The arithmetic of torch's `interpolate`."""
