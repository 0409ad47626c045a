"""Compare an old file with a fresh fit of the working tree, class by class."""
