"""The other contenders, each set up for its best case. A peer is imported only when it is about to run."""
