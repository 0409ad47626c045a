"""`crossload why`: find the release that broke a cell."""
