"""Showing results. Every report is made from the results file alone."""
