"""`resize`: `options` and `geometry` read its arguments, `tensors` writes the stages, and `arrays` runs them."""
