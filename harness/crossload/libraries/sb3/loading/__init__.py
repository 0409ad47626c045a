"""`crossload.load`: load a file from any release into the installed one."""
