"""What can be known about expressions without running them. `facts.Facts` is the way in."""
