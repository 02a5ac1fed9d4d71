"""These tests need the `peers` extra or the Hugging Face Hub. `make test-peers` runs them, and no other suite does."""

from profiles.conftest import interpreted  # noqa: F401
