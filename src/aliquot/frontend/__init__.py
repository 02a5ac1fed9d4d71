"""What a user calls on arrays. Each function writes te stages and builds them."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from aliquot.frontend.jit.array import Array
else:

    def __getattr__(name: str) -> object:
        """Imported on first use, as `resize` needs no tracing."""
        if name != "Array":
            raise AttributeError(f"module 'aliquot.frontend' has no attribute {name!r}")
        from aliquot.frontend.jit.array import Array

        return Array


__all__ = ["Array"]
