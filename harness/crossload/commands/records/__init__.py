"""Records: what a model was and answered, kept in a file beside it."""
