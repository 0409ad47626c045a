"""Following a file's paths into the model that it loads as."""

from crossload.portable.path_finder import PathFinder


def test_a_path_gives_each_value_that_it_can_mean_longest_key_first():
    model = {"a": {"0": {"b": "text"}, 0: {"b": "number"}}, "a.0": {"b": "dotted"}, "c": [7]}
    follow = PathFinder().follow
    assert list(follow(model, ["a", "0", "b"])) == ["dotted", "text", "number"]
    assert list(follow(model, ["c", "0"])) == [7]
    assert list(follow(model, ["c", "1"])) == []


def test_a_state_dict_is_made_once_for_all_of_its_tensors():
    class Module:
        calls = 0

        def state_dict(self):
            self.calls += 1
            return {f"layers.{index}": index for index in range(3)}

    module, follow = Module(), PathFinder().follow
    found = [next(follow(module, ["state_dict", "layers", str(index)])) for index in range(3)]
    assert (found, module.calls) == ([0, 1, 2], 1)
