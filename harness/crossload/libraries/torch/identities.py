"""Tell from a checkpoint's pickle, without running it, what kind of file it is."""

from __future__ import annotations

import re
from dataclasses import replace

from crossload.libraries.torch import writers
from crossload.libraries.torch.cases import TorchCase
from crossload.libraries.torch.copies import SAFETENSORS, STATE_DICT
from crossload.libraries.torch.plain_data import FlatData
from crossload.libraries.torch.torchscript import TorchScriptCase, TorchScriptWeightsCase
from crossload.plugin import Identity, SavedFile

#: What a checkpoint may name and still be read whole without running it.
_DATA_NAMES = re.compile(
    r"torch\._utils\._rebuild_(tensor(_v[23])?|parameter)|torch\.torch_version\.TorchVersion"
    r"|torch\.(\w*Storage|storage\.\w+Storage|Size|device)"
    r"|torch\.(b?float\w*|u?int\d+|qu?int\w+|complex\d+|bool|per_(tensor|channel)_\w+)"
    r"|numpy\.(ndarray|dtype|_?core\.(multiarray\.(_reconstruct|scalar)|numeric\._frombuffer))"
    r"|collections\.(OrderedDict|Counter|defaultdict|deque)|_codecs\.encode"
    r"|builtins\.(set|frozenset|bytes|bytearray|complex|range|list|dict|int|float|str)"
    r"|argparse\.Namespace|types\.SimpleNamespace|pathlib\.[\w.]*Path"
    r"|datetime\.(date|time|datetime|timedelta)"
)
#: What an old scheduler's method brings into its state dict.
_METHOD_NAMES = re.compile(r"builtins\.getattr|torch\.optim\..*")


def identify(file: SavedFile) -> Identity:
    devices = sorted(file.devices() - {"cpu"})
    notes = []
    if devices:
        notes.append(
            f"Its tensors were saved on {', '.join(devices)}: without that device, "
            '`torch.load` needs `map_location="cpu"`, as it was given here.'
        )
    is_script = writers.is_torchscript(file)
    is_data = not is_script and _is_data(file)
    inferred = None if is_data else writers.inferred_range(file)
    if inferred:
        notes.append("It states no torch version: {} is inferred from {}.".format(*inferred))
    settings = {"devices": devices}
    own = Identity(
        TorchScriptCase if is_script else TorchCase,
        settings,
        is_own_reference=is_data,
        has_known_writer=not is_data,
        is_generic=True,
        notes=notes,
    )
    base = own
    if is_script:
        base = replace(
            own, case=TorchScriptWeightsCase, is_own_reference=True, has_known_writer=False
        )
    formats = {
        STATE_DICT: replace(base, settings={**settings, "to": STATE_DICT}),
        SAFETENSORS: replace(
            base,
            settings={**settings, "to": SAFETENSORS},
            requires=(*TorchCase.requires, "safetensors"),
            copy_suffix=".safetensors",
        ),
    }
    return replace(own, formats=formats)


def _is_data(file: SavedFile) -> bool:
    others = [name for name in map(str, file.names()) if not _DATA_NAMES.fullmatch(name)]
    if not others:
        return True
    if "builtins.getattr" not in others or not all(map(_METHOD_NAMES.fullmatch, others)):
        return False
    return not FlatData(file.graphs[""](), reads_tensors=False).unread
