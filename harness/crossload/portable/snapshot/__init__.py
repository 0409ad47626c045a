"""Describe a model, and store the description."""
