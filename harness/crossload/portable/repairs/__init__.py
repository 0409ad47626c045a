"""Repairs that no plugin wrote: those that crossload finds, and those that the user gives."""
