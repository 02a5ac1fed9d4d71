"""The real torch behind the signature of `aliquot.resize`. Only tests/peers may import this."""

import torch


def torch_resize(x, size, method, *, layout, scale=None, antialias=False, align_corners=False):
    """`layout` starts with N, and has C next or last."""
    channels_last = layout.endswith("C")
    tensor = torch.from_numpy(x).movedim(-1, 1) if channels_last else torch.from_numpy(x)
    mode = {3: "linear", 4: "bilinear", 5: "trilinear"}[x.ndim] if method == "bilinear" else method
    corners = align_corners if method in ("bilinear", "bicubic", "lanczos") else None
    resized = torch.nn.functional.interpolate(tensor, size, scale, mode, corners, antialias=antialias)
    return (resized.movedim(1, -1) if channels_last else resized).numpy()
