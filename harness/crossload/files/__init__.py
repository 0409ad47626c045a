"""Looking into saved files without running any of them."""
