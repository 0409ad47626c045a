"""Reading the matrix and its cases, and planning cells."""
