import pytest

from crossload.verdicts.mentions import names_part, names_versions

PARTS = ["clip_range", "observation_space", "gamma", "n", "weights", "policy.mlp.0.weight", "gym"]
PARTS += ["seed", "value_net.bias", "n_steps", "layer_2"]
WRITER = {"gym": "1.0", "python": "3.7.16", "scikit-learn": "1.2.2", "numpy": "1.21.2"}
READER = {"python": "3.13.0", "scikit-learn": "1.3.2", "numpy": "1.21.2"}


@pytest.mark.parametrize(
    ("message", "is_named"),
    [
        ("Could not deserialize object clip_range.", True),
        ("Could not deserialize object clip_range_vf.", False),
        ("Observation spaces do not match: Box(...)", True),
        ("gamma is missing", True),
        ('Missing key(s) in state_dict: "mlp.0.weight"', True),
        ('Missing key(s) in state_dict: "mlp.0.weight_v"', False),
        ("'weights'", True),
        ("Weights only load failed; mind the weights", False),
        ("n must be positive", False),
        ("No module named 'gym'", False),
        ("No such file: /data/gamma/model.zip", False),
        ("Can't get attribute 'X' on <module 'gamma' from 'x.py'>", False),
        ("", False),
        ("seed is missing", True),
        ("gamma.py is missing", False),
        ("clip_range.value is missing", True),
        ("policy.mlp.0.weight.grad is missing", False),
        ("value_net.bias.grad is missing", False),
        ("The n steps that it took", True),
        ("Layer 2 is unknown", False),
    ],
)
def test_naming_a_part(message, is_named):
    assert names_part(message, PARTS) is is_named


@pytest.mark.parametrize(
    ("message", "is_named"),
    [
        ("Trying to unpickle an estimator from 1.2.2", True),
        ("the file is from Python 3.7", True),
        ("Unsupported file version 4", True),
        ("It failed. The version is too old. Sorry", True),
        ("Which version is it", False),
        ("Check the version. The shapes mismatch", False),
        ("the loss is 1.0", False),
        ("needs numpy 1.21.2", False),
        ("expected 3.7, got 11.2.2", False),
        ("unsupported pickle protocol: 5", False),
        ("error in /usr/lib/python3.7.16/pickle.py", False),
        ("node array from the pickle has an incompatible dtype", False),
    ],
)
def test_naming_the_versions(message, is_named):
    assert names_versions(message, WRITER, READER) is is_named
