"""Reading Keras's files, with no TensorFlow."""

import base64
import json
import marshal
import zipfile

import h5py
import numpy as np
import pytest

import crossload
from crossload.commands.inspect import inspect_file
from crossload.commands.user_files.discovery import FoundFile
from crossload.commands.user_files.models import Supplied, read_model
from support import PYTHON

KERNEL = np.arange(6, dtype="float32").reshape(2, 3)


def layer(kind="Dense", **config):
    return {"class_name": kind, "config": {"name": "dense", **config}}


def architecture(*layers):
    return {"class_name": "Sequential", "config": {"layers": list(layers or [layer()])}}


def whole(path, *layers, version="2.10.0", **training):
    with h5py.File(path, "w") as file:
        file.attrs.update(keras_version=version, model_config=json.dumps(architecture(*layers)))
        file.attrs["training_config"] = json.dumps(training)
        file["model_weights/dense/kernel:0"] = KERNEL
        file["optimizer_weights/Adam/iter:0"] = 3
    return path


def weights(path):
    with h5py.File(path, "w") as file:
        file.attrs.update(keras_version="2.10.0", layer_names=["dense"])
        file["dense/kernel:0"] = KERNEL
    return path


def zipped(path):
    with h5py.File(path.with_name("inner"), "w") as file:
        file["layers/dense/vars/0"], file["optimizer/vars/0"] = KERNEL, 3
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("metadata.json", json.dumps({"keras_version": "3.5.0"}))
        archive.writestr("config.json", json.dumps(architecture()))
        archive.write(path.with_name("inner"), "model.weights.h5")
    return path


def model_at(path):
    return read_model(FoundFile(path.name, path, True), Supplied(), None)


@pytest.mark.parametrize(
    ("write", "name"), [(whole, "dense/kernel:0"), (zipped, "layers/dense/vars/0")]
)
def test_the_weights_come_without_the_optimizer_whatever_the_name(tmp_path, write, name):
    found = crossload.load_parameters(write(tmp_path / "model.bin"))
    assert list(found) == [name]
    assert (found[name] == KERNEL).all()


@pytest.mark.parametrize(
    ("write", "name", "copy"),
    [
        (whole, "a.h5", "a.h5"),
        (whole, "a.keras", "a.keras"),
        (whole, "a.model", "a.h5"),
        (zipped, "a.bin", "a.keras"),
        (weights, "a.hdf5", "a.hdf5"),
    ],
)
def test_a_copy_has_a_name_that_keras_3_opens(tmp_path, write, name, copy):
    assert model_at(write(tmp_path / name)).copy_name == copy


@pytest.mark.parametrize(
    ("version", "packages"),
    [
        ("2.0.8", '"keras==2.0.8", "tensorflow==1.15.5"'),
        ("2.2.4-tf", '"tensorflow==2.1.4"'),
        ("2.3.0-tf", '"tensorflow==2.2.3"'),
        ("2.4.0", "<2.5"),
        ("2.10.0", '==2.10.0", "numpy<2"'),
        ("2.18.0", '"keras==2.15.0"'),
        ("3.5.0", '"keras==3.5.0"'),
    ],
)
def test_the_writer_follows_the_stated_version(tmp_path, version, packages):
    assert packages in inspect_file(whole(tmp_path / "a.h5", version=version)).environment


def test_it_needs_only_the_names_that_are_not_those_of_keras(tmp_path):
    layers = layer("Mine", activation="my_relu"), layer("LSTM", recurrent_activation="tanh")
    operator = layer("TFOpLambda", function="cast")
    path = whole(
        tmp_path / "a.h5", *layers, operator, loss={"out": "dice"}, metrics=[["acc", "recall"]]
    )
    assert model_at(path).file.main_names == ["Mine", "dice", "my_relu", "recall"]


@pytest.mark.parametrize(("config", "names"), [({"use_scale": True}, []), ({}, ["Attention"])])
def test_a_class_of_the_users_may_have_the_name_of_a_built_in_one(tmp_path, config, names):
    assert model_at(whole(tmp_path / "a.h5", layer("Attention", **config))).file.main_names == names


def test_a_lambda_tells_its_python(tmp_path):
    code = base64.encodebytes(marshal.dumps((lambda x: np.abs(x[0]) < 2).__code__)).decode()
    found = inspect_file(whole(tmp_path / "a.h5", layer("Lambda", function=[code, None, None])))
    assert found.holds_bytecode
    assert found.versions["python"].version == PYTHON


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_weights_take_the_json_that_has_their_layers(tmp_path, encoding):
    (tmp_path / "a.json").write_text(json.dumps(architecture(layer(name="other"))))
    reordered = dict(reversed(architecture().items()))
    (tmp_path / "net.json").write_text(json.dumps(json.dumps(reordered)), encoding)
    (tmp_path / "labels.json").write_text('[{"class_name": "Cat"}]')
    assert model_at(weights(tmp_path / "a.h5")).identity.side_files == ["net.json"]


@pytest.mark.parametrize("write", [whole, zipped])
def test_a_truncated_file_is_called_damaged(tmp_path, write):
    path = write(tmp_path / "a.keras")
    path.write_bytes(path.read_bytes()[:900])
    with pytest.raises(crossload.LoadError, match=r"a\.keras: it is a truncated or damaged"):
        crossload.load_parameters(path)


def test_a_broken_description_is_the_fault_of_the_file(tmp_path):
    with h5py.File(whole(tmp_path / "a.h5"), "r+") as file:
        file.attrs["model_config"] = "{"
    with pytest.raises(crossload.LoadError, match=r"a\.h5: .*JSONDecodeError"):
        inspect_file(tmp_path / "a.h5")


def test_a_weight_is_never_read_from_another_file(tmp_path):
    (tmp_path / "private").write_bytes(b"1234")
    with h5py.File(whole(tmp_path / "a.h5"), "r+") as file:
        file.create_dataset("bias", (4,), "u1", external=str(tmp_path / "private"))
    with pytest.raises(crossload.LoadError, match="bias lies in another file"):
        crossload.load_parameters(tmp_path / "a.h5")


def test_a_small_file_cannot_ask_for_all_memory(tmp_path):
    with h5py.File(whole(tmp_path / "a.h5"), "r+") as file:
        file.create_dataset("bias", (10**11,), "f4", chunks=True)
    with pytest.raises(crossload.LoadError, match="past the limit"):
        crossload.load_parameters(tmp_path / "a.h5")


@pytest.mark.parametrize(("content", "status"), [(b"", 2), (b"\x01\x02 no", 3), (b"<html>", 3)])
def test_anything_under_the_name_of_a_model_fails_the_run(project, content, status):
    (project.folder / "models").mkdir()
    (project.folder / "models/a.keras").write_bytes(content)
    assert "a.keras" in project.crossload("check", "models", status=status)
