"""Drop-ins with each library's own signature: `compat.pillow.resize`, `compat.cv2.resize`, `compat.torch.interpolate`.

Import the module that you need. This package imports none of them, as `compat.torch` needs torch.
"""
