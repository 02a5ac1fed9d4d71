"""What all warps share: matrices, borders and taps. Each library's arithmetic is in its own folder."""
