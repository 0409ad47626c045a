"""Setting crossload up in another project."""
