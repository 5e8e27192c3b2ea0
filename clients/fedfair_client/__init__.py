"""The partner's program."""
