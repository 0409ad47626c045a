from crossload.matrix.patterns import Groups as Groups  # MOVED
