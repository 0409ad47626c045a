"""A second library, whose objects lie inside toy's models."""

import os

VERSION = "1.0"


class Knob:
    def __init__(self, level):
        self.level, self.version = level, VERSION

    def __setstate__(self, state):
        vars(self).update(state, token=os.urandom(8))
        if VERSION == "2.0":
            self.level = min(self.level, 10)
