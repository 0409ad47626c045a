"""What `inspect`, `check` and `migrate` share: finding, identifying and loading files."""
