"""Reading saved files without running anything from them, or needing their library."""
