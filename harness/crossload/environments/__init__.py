"""Find interpreters, lock packages and build environments."""
