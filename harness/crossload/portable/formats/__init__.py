"""Read saved files without running them."""
