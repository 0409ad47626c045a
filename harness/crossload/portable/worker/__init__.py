"""The process that runs inside an environment."""
