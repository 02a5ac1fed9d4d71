"""Checked scheduling primitives, and the automatic scheduler that is made of them."""
