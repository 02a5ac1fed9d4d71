"""Drop-ins with each library's own signature: `compat.pillow`, `compat.cv2` and `compat.torch`.

Import the module that you need. This package imports none of them, as `compat.torch` needs torch.
"""
