"""Comparing snapshots, classifying cells, and holding them against what is expected."""
