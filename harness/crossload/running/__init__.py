"""Workers, their pool, the cache, and the run that joins them."""
