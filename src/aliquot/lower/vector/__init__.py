"""The passes over vector loops. Each module is named after its pass, but for `scope` and `tables`, which they share."""
