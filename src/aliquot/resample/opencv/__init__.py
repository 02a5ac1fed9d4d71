"""The arithmetic of OpenCV's `resize`. `profile` picks among the algorithms."""
