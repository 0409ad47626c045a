"""All that runs inside an environment: Python 3.7+, the standard library, the library under test."""
