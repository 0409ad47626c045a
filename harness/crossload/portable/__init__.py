"""All that runs inside an environment: Python 3.7+ and the library under test, no more."""
