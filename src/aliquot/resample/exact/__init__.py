"""Exact mode: Aliquot's own resize, whose coordinates are ratios of integers."""
