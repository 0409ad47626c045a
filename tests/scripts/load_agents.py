"""Load each agent in FOLDER, by crossload or natively from COPIES, and compare its actions."""

import json
import pathlib
import sys
import warnings

import numpy as np
import sb3_contrib
import stable_baselines3

folder = pathlib.Path(sys.argv[1])
for record in sorted(folder.glob("*.json")):
    algorithm, actions = json.loads(record.read_text())
    with warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        if len(sys.argv) > 2:
            model_class = getattr(stable_baselines3, algorithm, None) or getattr(
                sb3_contrib, algorithm
            )
            model = model_class.load(pathlib.Path(sys.argv[2], f"{record.stem}.zip"))
        else:
            import crossload

            model = crossload.load(record.with_suffix(".zip"))
    assert type(model).__name__ == algorithm
    found = model.predict(np.linspace(-1, 1, 40).reshape(10, 4), deterministic=True)[0]
    assert np.allclose(found, actions, atol=1e-6), record
    assert model.delta_std_schedule(1) == 0.07 if algorithm == "ARS" else model.gamma == 0.93
    print(record.stem, len(warned))
