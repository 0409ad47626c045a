"""How a model was compiled, its optimizer's state, and what further training does to it."""

from __future__ import annotations

import sys
import zlib
from typing import Any, Callable, Iterator

import numpy

from crossload.libraries.keras.runtime import as_array, first_of, is_a, is_keras_3, leaves, packed
from crossload.libraries.keras.settings import plain, weights_of
from crossload.plugin import Gap, Use, report_gap
from crossload.portable.uses import time_limit

#: The named slots of Keras 2's optimizers, in the order in which the others list theirs.
_SLOTS = "m rms accumulator accum_grad v momentum accum_var linear mg vhat"


def is_large(model: Any) -> bool:
    """Training takes several times the memory of the weights."""
    return bool(model.built and model.count_params() > 50_000_000)


def compile_arguments(model: Any) -> dict[str, Any]:
    """As JSON. It is empty for a model that is not compiled."""
    if not hasattr(getattr(model, "optimizer", None), "get_config"):
        return {}
    found = {"loss": model.loss}
    for name in ("loss_weights", "metrics", "weighted_metrics"):
        holder = getattr(model, "compiled_loss" if "loss" in name else "compiled_metrics", None)
        value = getattr(model, f"_compile_{name}", vars(model).get(name))
        value = getattr(holder, f"_user_{name}", value)
        is_shared = isinstance(value, list) and "metrics" in name and value == leaves(value)
        if is_keras_3(model):
            value = model._compile_config.config[name]
        elif is_shared and len(model.outputs or ()) > 1:  # Keras 2 gave them to each output
            value = [value] * len(model.outputs)
        found[name] = value
    return {**plain(found), "optimizer": _optimizer_settings(model.optimizer)}


def _optimizer_settings(optimizer: Any) -> Any:
    spec = plain(optimizer)
    name, config = spec["class_name"], spec["config"]
    config["learning_rate"] = rate = config.pop("lr", config.get("learning_rate"))
    decay, _ = config.pop("decay", 0), config.pop("schedule_decay", 0)
    if decay and name != "Nadam":
        schedule = {"initial_learning_rate": rate, "decay_steps": 1, "decay_rate": decay}
        config["learning_rate"] = {"class_name": "InverseTimeDecay", "config": schedule}
    if not hasattr(optimizer, "apply_gradients") and "clipnorm" in config:
        config["global_clipnorm"] = config.pop("clipnorm")
    if name == "RMSprop" and not hasattr(optimizer, "build") and not config.get("momentum"):
        config["epsilon"] **= 2  # it has moved under the square root
    return spec


def slots_of(model: Any) -> list[dict[str, Any]]:
    """Return each kind of variable that the optimizer keeps for a weight, by the weight's name."""
    optimizer, names = model.optimizer, {id(v): n for n, v in weights_of(model, True).items()}
    owner = vars(model).get("model") or model  # until 2.1, a Sequential trains another model
    weights = getattr(owner, "_collected_trainable_weights", model.trainable_weights)
    weights = list(getattr(optimizer, "_trainable_variables", None) or weights)
    if not weights or (is_a(optimizer, "SGD") and not optimizer.get_config()["momentum"]):
        return []
    if hasattr(optimizer, "get_slot"):
        kinds = [kind for kind in _SLOTS.split() if kind in optimizer.get_slot_names()]
        groups = [[optimizer.get_slot(weight, kind) for weight in weights] for kind in kinds]
    elif hasattr(optimizer, "build"):
        lists = (v for n, v in vars(optimizer).items() if isinstance(v, list) and "variab" not in n)
        groups = [one for one in lists if len(one) == len(weights) and hasattr(one[0], "assign")]
    else:
        own = [one for one in optimizer.weights if one is not optimizer.iterations]
        groups = [own[at:] for at in range(len(own) % len(weights), len(own), len(weights))]
    return [{names[id(w)]: v for w, v in zip(weights, one) if id(w) in names} for one in groups]


def counters_of(optimizer: Any) -> list[Any]:
    """The number of steps, and Nadam's product of its momenta."""
    product = first_of(optimizer, "_u_product", "_m_cache")
    return [optimizer.iterations, *([] if product is None else [product])]


def state_of(model: Any) -> str:
    """It is empty before any training, when each slot has one value throughout."""
    steps = int(as_array(model.optimizer.iterations))
    found = [f"{steps} steps"] if steps else []
    for slots in slots_of(model):
        digest, ends = 0, set()
        for values in (as_array(slots[name]) for name in sorted(slots)):
            digest = zlib.crc32(values.ravel(), digest)
            ends.update([values.min(), values.max()])
        found += [f"moments {digest:08x}"] if len(ends) > 1 else []
    return ", ".join(found)


def uses(model: Any, batch: list[Any], predicted: list[Any]) -> Iterator[Use]:
    """In this order, as the last ones move the weights."""
    arguments = compile_arguments(model)
    if arguments:
        yield _use("optimizer state", lambda: [state_of(model) or "none"])
    if arguments and is_large(model):
        report_gap("further training", "the model is too large to try it", Gap.LEFT_OUT)
    elif arguments:
        data = packed(model, "inputs", batch), _targets(model, arguments["loss"], predicted)
        getattr(model, "reset_metrics", list)()
        if hasattr(model, "compiled_loss"):
            model.run_eagerly = True  # quicker than tracing, for one step
        # Which losses a model of several outputs reports besides the total varies by release.
        count = None if len(predicted) == 1 else 1
        yield _use("loss and metrics", lambda: plain(leaves(model.test_on_batch(*data)))[:count])
        yield _use("the optimizer's next step", lambda: _next_step(model))
        yield _use("further training", lambda: leaves(model.train_on_batch(*data))[:0])


def _use(name: str, call: Callable[[], Any]) -> Use:
    def patiently() -> Any:
        with time_limit(120):  # a recurrent layer takes seconds
            return call()

    return Use(name, patiently, is_expected=True)


def _targets(model: Any, loss: Any, predicted: list[Any]) -> Any:
    """Its own likeliest classes, as releases round the loss of a very unlikely one differently."""
    found = []
    if isinstance(loss, dict) and "class_name" not in loss:
        loss = [loss.get(name, loss) for name in model.output_names]
    for values, own in zip(predicted, loss if isinstance(loss, list) else [loss] * len(predicted)):
        width, labels = values.shape[-1] if values.ndim > 1 else 1, values.argmax(axis=-1)
        classes = labels if "sparse" in str(own).lower() else labels[..., None] == range(width)
        found.append((classes if width > 1 else values > 0.5).astype("float32"))
    return packed(model, "outputs", found)


def _next_step(model: Any) -> list[float]:
    """On stand-in gradients, as dropout makes real ones random. Return how far weights move."""
    optimizer, weights = model.optimizer, model.trainable_weights
    before = {name: (v, as_array(v).copy()) for name, v in weights_of(model, True).items()}
    waves = {id(v): numpy.cos(numpy.arange(old.size) + 0.5) for v, old in before.values()}
    slopes = [waves[id(v)].reshape(tuple(v.shape)).astype(as_array(v).dtype) for v in weights]
    if hasattr(optimizer, "apply_gradients"):
        library = sys.modules["keras"].ops if is_keras_3(model) else sys.modules["tensorflow"]
        optimizer.apply_gradients(list(zip(map(library.convert_to_tensor, slopes), weights)))
    else:  # Keras alone makes new slots with each graph of updates
        backend, state = sys.modules["keras"].backend, optimizer.get_weights()
        loss = sum(backend.sum(weight * slope) for weight, slope in zip(weights, slopes))
        updates = optimizer.get_updates(loss=loss, params=weights)
        optimizer.set_weights(state or optimizer.get_weights())
        backend.function([], [loss], updates=updates[1:])([])  # the first races to count the step
    return [float((as_array(v) - old).flat[0]) for v, old in before.values()]
