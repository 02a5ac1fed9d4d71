"""Running compiled functions: kernels, their arguments, threads and the disk cache."""
