"""Loading saved models without the faults of their own loaders. This runs their pickles."""
