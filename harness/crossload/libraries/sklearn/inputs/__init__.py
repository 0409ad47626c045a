"""Inputs that exercise a fitted estimator of any release. These modules run in a worker."""
