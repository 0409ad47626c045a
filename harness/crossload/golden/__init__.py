"""Golden models: saved files with their snapshots and provenance, committed and never changed."""
