"""The passes over scalar loops. Each module is named after the one pass that it offers."""
