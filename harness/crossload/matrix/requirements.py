from crossload.matrix.environment import alternatives as alternatives  # MOVED
from crossload.matrix.environment import unmet as unmet  # MOVED
