"""The loading API against golden models, inside a real environment: GOLDEN_FOLDER."""

import base64
import io
import json
import pathlib
import pickle
import sys
import unittest
import warnings
import zipfile

import numpy as np
import stable_baselines3
import torch

import crossload

GOLDEN = pathlib.Path(sys.argv.pop(1))
OTHER = "sb3_2.6"  # of a Python that no reader here has
OWN = f"sb3_{stable_baselines3.__version__[:3]}"


def file(name, writer=OTHER):
    return next((GOLDEN / writer / name / "files").iterdir())


def edited(path, change_member=lambda name, data: data, **pickles):
    copy = io.BytesIO()
    with zipfile.ZipFile(path) as source, zipfile.ZipFile(copy, "w") as archive:
        for name in source.namelist():
            data = change_member(name, source.read(name))
            if name == "data":
                fields = {
                    k: {":serialized:": base64.b64encode(v).decode()} for k, v in pickles.items()
                }
                data = json.dumps({**json.loads(data), **fields})
            if data is not None:
                archive.writestr(name, data)
    copy.seek(0)
    return copy


def caught(call, *arguments, **options):
    with warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        result = call(*arguments, **options)
    return result, [str(w.message) for w in warned if w.category is crossload.LoadWarning]


BROKEN = {"gamma": b"csys\nexit\n(tR.", "clip_range": b"cno_such_module\nf\n.", "seed": b"\x80"}


class Loading(unittest.TestCase):
    def failure(self, source, call=crossload.load, **options):
        try:
            caught(call, source, **options)
        except crossload.LoadError as error:
            return error
        return self.fail("it loaded")

    def test_every_failed_field_is_told_at_once(self):
        error = self.failure(edited(file("ppo_lambda_activation"), **BROKEN))
        assert set(error.failures) == {*BROKEN, "policy_kwargs"}
        for words in (
            "SystemExit",
            "no_such_module",
            "net_arch=",
            "stable-baselines3 2.6.0",
            "loaded with: python",
        ):
            assert words in str(error), words
        line = str(error).splitlines()[-1]
        assert set(eval(f"dict({line})")["custom_objects"]) == set(error.failures)
        assert (
            "still has"
            in self.failure(file("ppo"), custom_objects={"gamma": ...}).failures["gamma"]
        )

    def test_none_and_omit_warn_for_each_and_leave_the_rest_alone(self):
        whole = crossload.load_data(file("ppo"))
        for mode in ("none", "omit"):
            data, said = caught(crossload.load_data, edited(file("ppo"), **BROKEN), on_error=mode)
            assert sorted(text.split()[0] for text in said) == sorted(BROKEN)
            assert [data.get(name, "absent") for name in BROKEN] == [
                None if mode == "none" else "absent"
            ] * 3
            assert all(
                type(data[name]) is type(whole[name]) for name in whole.keys() - BROKEN.keys()
            )
        model, _ = caught(crossload.load, edited(file("ppo"), **BROKEN), on_error="omit")
        assert (model.gamma, model.gae_lambda) == (0.99, 0.87)
        assert (
            caught(crossload.load, edited(file("ppo"), **BROKEN), on_error="none")[0].gamma is None
        )

    def test_a_lost_policy_kwargs_is_never_papered_over(self):
        for mode in ("none", "omit"):
            assert (
                "policy_kwargs"
                in self.failure(file("ppo_lambda_activation"), on_error=mode).failures
            )

    def test_custom_objects_are_never_unpickled_and_typos_are_told(self):
        source = edited(file("ppo"), gamma=b"cos\nabort\n(tR.")
        model, said = caught(crossload.load, source, custom_objects={"gamma": 0.5, "clip_rnage": 1})
        assert model.gamma == 0.5
        assert ["nearest is 'clip_range'" in text for text in said] == [True]

    def test_bytecode_runs_only_in_the_python_that_is_known_to_have_written_it(self):
        assert "Python 3.12" in self.failure(file("ppo_lambda_schedule")).failures["learning_rate"]
        own = file("ppo_lambda_schedule", OWN)
        unstated = edited(own, lambda name, data: None if name == "system_info.txt" else data)
        assert (
            "unknown Python" in self.failure(unstated, crossload.load_data).failures["lr_schedule"]
        )
        if OWN != "sb3_1.2":
            assert crossload.load(own).lr_schedule(0.5) == 0.00051

    def test_constants_are_recovered_and_modules_left_alone(self):
        for writer in ("sb3_1.2", "sb3_1.4", "sb3_2.6", "sb3_2.9"):
            model = crossload.load(file("ppo", writer), algorithm="ppo")
            assert (model.clip_range(0.3), model.lr_schedule(0.3)) == (0.13, 8e-4)
        assert ("gym" in sys.modules) != ("gymnasium" in sys.modules)
        assert ("numpy._core" in sys.modules) == np.__version__.startswith("2")

    def test_aliases_paths_and_random_states(self):
        source = edited(
            file("ppo"),
            seed=b"cold.place\nFraction\n(I3\ntR.",
            gamma=b"cold\nmaker\n(tR.",
            tensorboard_log=b"cpathlib\nWindowsPath\n(VC:\\u005c\nVlogs\ntR.",
            verbose=b"cpathlib._local\nPosixPath\n(Vlogs\ntR.",
        )
        data = crossload.load_data(source, aliases={"old.place": "fractions", "old:maker": list})
        assert (data["seed"], data["gamma"], data["verbose"]) == (3, [], pathlib.Path("logs"))
        assert data["tensorboard_log"] == pathlib.PureWindowsPath("C:/logs")
        assert "old" not in sys.modules
        draws = [
            {
                name: source.random(2).tolist()
                for name, source in crossload.load_data(file("numpy_generators", w)).items()
            }
            for w in ("sb3_1.2", "sb3_2.9")
        ]
        native = pickle.loads(
            file("numpy_generators", "sb3_1.2" if OWN == "sb3_1.2" else OWN).read_bytes()
        )
        assert (
            draws[0]
            == draws[1]
            == {name: source.random(2).tolist() for name, source in native.items()}
        )

    def test_weights_are_restored_exactly_or_the_load_fails(self):
        def change(member, edit):
            def apply(name, data):
                if name != member:
                    return data
                state, copy = torch.load(io.BytesIO(data)), io.BytesIO()
                edit(state)
                torch.save(state, copy)
                return copy.getvalue()

            return self.failure(edited(file("ppo", OWN), apply), on_error="omit").failures

        bias = "action_net.bias"
        assert f"policy.{bias}" in change("policy.pth", lambda s: s.pop(bias))
        assert f"policy.{bias}" in change(
            "policy.pth", lambda s: s.update({bias: s[bias].double()})
        )
        assert "policy.spare" in change("policy.pth", lambda s: s.update(spare=s[bias]))
        assert "policy.optimizer" in change(
            "policy.optimizer.pth", lambda s: s["param_groups"][0]["params"].pop()
        )
        moment = "policy.optimizer.state.0.exp_avg"
        assert moment in change(
            "policy.optimizer.pth", lambda s: s["state"][0].update(exp_avg=torch.ones(1))
        )
        without = edited(file("ppo"), lambda name, data: None if "optimizer" in name else data)
        assert "policy.optimizer" in self.failure(without).failures

    def test_an_env_with_other_spaces_is_refused_by_name(self):
        gym = sys.modules.get("gymnasium") or sys.modules["gym"]
        assert (
            "observation_space" in self.failure(file("ppo"), env=gym.make("CartPole-v1")).failures
        )


unittest.main()
