"""Read the matrix and its cases, and plan cells."""
