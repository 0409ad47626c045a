"""Write a copy of a file that the installed release loads by itself."""
