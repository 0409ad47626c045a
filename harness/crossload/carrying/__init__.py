"""Checking and migrating people's own files, on the pipeline that runs a matrix."""
