"""What each command does. `cli` parses the arguments, and `reports` shows the results."""
