"""The arithmetic of Pillow's `Image.resize`."""
