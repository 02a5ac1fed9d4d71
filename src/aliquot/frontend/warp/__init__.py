"""`warp`: reading its arguments, and running a profile's stages on arrays or adding them to te tensors."""
