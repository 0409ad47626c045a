"""`why`: finding the package and the release that broke a cell, by experiment."""
