from crossload.matrix.gaps import left_out_notes as left_out_notes  # MOVED
