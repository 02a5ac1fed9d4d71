"""What can be known about expressions without running them. `facts.Facts` is the way in; `Analyzer` is TVM's."""

from aliquot.arith.analyzer import Analyzer, Range

__all__ = ["Analyzer", "Range"]
