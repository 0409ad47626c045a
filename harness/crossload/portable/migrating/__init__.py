"""Rewriting a saved model for the installed release, in a form that needs nothing of ours."""
