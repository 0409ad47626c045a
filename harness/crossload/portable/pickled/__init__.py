"""Describe, call and migrate a pickle of any libraries' objects, through their `Objects`."""
