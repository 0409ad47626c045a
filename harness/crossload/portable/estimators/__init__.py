"""`Case.discover`: a case for each public estimator of a module."""
