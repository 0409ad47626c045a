"""A small table with gaps and a column of categories, and targets that depend on it."""

import numpy as np
import pandas as pd

_random = np.random.RandomState(0)
ROWS = _random.normal([40, 3000, 0], [12, 900, 1], (200, 3))
AMOUNTS = (ROWS[:, 0] - 40) / 12 + (ROWS[:, 1] - 3000) / 900 * ROWS[:, 2] + _random.randn(200)
TWO_CLASSES = (AMOUNTS > 0.3).astype(int)
THREE_CLASSES = np.digitize(AMOUNTS, [-0.5, 0.6])
WORDS = np.array(["low", "mid", "top"], dtype=object)[THREE_CLASSES]
TABLE = pd.DataFrame(ROWS, columns=["age", "income", "score"]).mask(_random.rand(200, 3) < 0.1)
WITH_CITIES = TABLE.assign(
    city=pd.Categorical(np.where(AMOUNTS > 1, "Riga", _random.choice(["Bern", "Oslo"], 200)))
)
