"""What is specific to one library. Each adapter imports its library only when it is used."""
