"""Finding interpreters, locking and building."""
