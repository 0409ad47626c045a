import pytest

from crossload.results import Raised
from crossload.verdicts.mentions import is_clear_refusal, names_part, names_versions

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


def is_clear(statement):
    with pytest.raises(Exception) as caught:  # noqa: PT011
        exec(statement, {})
    message = "\n".join([str(caught.value), *getattr(caught.value, "__notes__", ())])
    raised = Raised("load", caught.typename, message, "")
    return is_clear_refusal(raised, [*PARTS, "the learning rate"], WRITER, READER)


@pytest.mark.parametrize(
    "statement",
    [
        "{}['gamma']",
        "{}['the learning rate']",
        "{}['gamma', 0, 1]",
        "{}['1.2.2']",
        "{}['policy.mlp.0.weight']",
        "raise ValueError('gamma')",
        "object().gamma",
        "object.gamma",
        "import os; os.gamma",
        "from os import gamma",
        "gamma",
        "def f():\n gamma += 1\nf()",
        "(lambda: 0)(gamma=1)",
        "(lambda gamma_: 0)(gama=1, gamma=1)",
        "(lambda a, gamma, seed: 0)()",
        "(lambda *, gamma: 0)()",
        "(lambda gamma: 0)(1, gamma=1)",
        "int(gamma=1)",
        "class A:\n gamma = property()\nA().gamma = 1",
        "class A:\n __slots__ = ['gamma']\nA().gamma",
        "class A:\n __slots__ = ()\n gamma = 1\nA().gamma = 1",
        "[].index('gamma')",
        "float('gamma')",
        "int('gamma')",
        "open('gamma')",
        "import pickle; pickle.loads(b'cos\\ngamma\\n.')",
        "import io, zipfile; zipfile.ZipFile(io.BytesIO(b'PK\\5\\6' + bytes(18))).read('gamma')",
        "try: None.gamma\nexcept Exception as e: raise RuntimeError(f'Cannot load: {e}')",
    ],
)
def test_an_accident_that_holds_a_name_is_no_clear_refusal(statement):
    assert not is_clear(statement)


@pytest.mark.parametrize(
    "message",
    [
        "module 'gamma' has no attribute 'seed'",
        "Can't resolve path 'Counter.gamma' on module 'seed'",
        "Can't resolve path 'f.<locals>.gamma' on module 'os'",
        "cannot use 'gamma' as a dict key (unhashable type: 'list')",
    ],
)
def test_nor_are_the_messages_of_python_3_14(message):
    assert not is_clear_refusal(Raised("load", "AttributeError", message, ""), PARTS, {}, {})


@pytest.mark.parametrize(
    "statement",
    [
        "raise KeyError('the file lacks gamma')",
        "raise AttributeError('gamma was removed')",
        "raise ValueError('gamma is not defined in this file')",
        "raise TypeError('written by version 1.2.2')",
        "e = KeyError('x'); e.add_note('while reading gamma'); raise e",
        "try: None.x\nexcept Exception as e: raise RuntimeError(f'Cannot restore gamma: {e}')",
    ],
)
def test_a_librarys_own_words_are_a_clear_refusal(statement):
    assert is_clear(statement)
