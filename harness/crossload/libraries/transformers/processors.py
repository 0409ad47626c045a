"""Load a folder's image processor or feature extractor, and call it."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from crossload.libraries.transformers.formats import read_json

CONFIG = "preprocessor_config.json"


def load(folder: Path) -> Any:
    import transformers

    is_for_sound = "sampling_rate" in read_json(folder / CONFIG)
    has_own_class = not is_for_sound and hasattr(transformers, "AutoImageProcessor")
    auto = transformers.AutoImageProcessor if has_own_class else transformers.AutoFeatureExtractor
    return auto.from_pretrained(str(folder), local_files_only=True, trust_remote_code=False)


def outputs_of(processor: Any) -> dict[str, Any]:
    """On a wide and a tall picture, which must be resized and cropped, or on two sounds."""
    import numpy

    chance, found = numpy.random.RandomState(0), {}
    for name, size in (("wide", (70, 301, 3)), ("tall", (257, 90, 3))):
        if hasattr(processor, "sampling_rate"):
            sound = chance.uniform(-0.5, 0.5, size[0] * 50).astype("float32")
            answer = processor(sound, sampling_rate=processor.sampling_rate)
        else:
            from PIL import Image

            answer = processor(images=Image.fromarray(chance.randint(0, 256, size, "uint8")))
        for key in (key for key in sorted(answer) if key.startswith(("pixel_", "input_"))):
            found[f"processor {key} ({name})"] = numpy.asarray(answer[key][0], "float32")
    return found
