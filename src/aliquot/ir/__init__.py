"""The intermediate representation: immutable expressions, loops, blocks and buffers, and what they mean."""
