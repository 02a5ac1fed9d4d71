"""The passes over scalar loops. Each module is named after its pass, but for `limits`, which they share."""
