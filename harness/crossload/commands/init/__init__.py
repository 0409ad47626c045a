"""`crossload init`: set a project up."""
