"""Choose which modules of a model to call, so that every layer runs."""

from __future__ import annotations

import contextlib
import copy
import weakref
from typing import Any, Iterator, Mapping

from crossload.libraries.torch import forward
from crossload.libraries.torch.components import join, layers_of
from crossload.libraries.torch.inputs import inputs_for
from crossload.libraries.torch.precision import made_callable
from crossload.plugin import CaseError, Gap, NoInputs, Rows, UnsuitableRows, arrays
from crossload.portable.gaps import report_uncalled

#: The CPU time to search for the inputs of a layer that the model's own forward pass never runs.
_SECONDS_FOR_A_LAYER = 1.0
#: Modules that need no copy, since nothing describes them after their calls.
DISPOSABLE: weakref.WeakSet[Any] = weakref.WeakSet()


class Calls:
    """The arguments for each of `modules`, and for each layer that those calls do not reach.

    Finding them calls the modules, which may change them.
    """

    def __init__(self, modules: Mapping[str, Any], rows: Rows | None = None) -> None:
        #: Each argument, as "PATH#POSITION"; "PATH#" stands for a call with none.
        self.inputs: dict[str, Any] = {}
        #: By the path of each module that was not called, or whose answer shows nothing.
        self.gaps: dict[str, Gap] = {}
        self.errors: list[Exception] = []
        self._rows, self._has_used_rows = rows, False
        self._reached: set[int] = set()
        self._refusals: list[UnsuitableRows] = []
        for path, module in modules.items():
            self._visit(path, module, is_top=True)
        if self._refusals and not self._has_used_rows:
            raise self._refusals[0]

    def _visit(self, path: str, module: Any, is_top: bool) -> None:
        is_container = _is_container(module)
        if is_container and is_top and not _is_torchs_own(module):
            self._note(path, "it has no `forward`, so only its layers were called", is_gap=True)
        elif not is_container and id(module) not in self._reached:
            self._call(path, module, is_top)
        if not is_scripted(module):
            for name, child in module._modules.items():
                if child is not None:
                    self._visit(join(path, name), child, is_top and is_container)

    def _call(self, path: str, module: Any, is_top: bool) -> None:
        try:
            arguments = self._top_inputs(module) if is_top else None
            if arguments is None:
                arguments = inputs_for(module, seconds=_SECONDS_FOR_A_LAYER)
        except NoInputs as error:
            self.errors.append(error.__cause__ if isinstance(error.__cause__, Exception) else error)
            self._note(path, str(error), is_gap=is_top or _is_torchs_own(module))
            return
        with made_callable(module) as is_wide, self._watching(module):
            answer = forward.call(module, arguments, is_wide=is_wide)
            if is_top and not _depends_on_inputs(module, arguments, answer, is_wide):
                self._note(path, "they are the same for every input", is_gap=True)
        self.inputs.update({f"{path}#{n}": item for n, item in enumerate(arguments)})
        self.inputs.update({} if arguments else {f"{path}#": None})

    def _top_inputs(self, module: Any) -> list[Any]:
        if self._rows is not None:
            try:
                arguments = inputs_for(module, self._rows)
            except UnsuitableRows as error:  # they may be meant for another of the file's modules
                self._refusals.append(error)
            else:
                self._has_used_rows = True
                return arguments
        return inputs_for(module)

    @contextlib.contextmanager
    def _watching(self, module: Any) -> Iterator[None]:
        with contextlib.ExitStack() as hooks:
            for layer in module.modules():
                if not is_scripted(layer):
                    hook = layer.register_forward_pre_hook(lambda it, _: self._reached.add(id(it)))
                    hooks.callback(hook.remove)
            yield

    def _note(self, path: str, reason: str, is_gap: bool) -> None:
        self.gaps[path] = Gap(path, reason, Gap.NO_EVIDENCE if is_gap else Gap.LEFT_OUT)

    def report(self) -> None:
        for path, gap in self.gaps.items():
            report_uncalled(path, gap.reason, gap.kind)


def outputs_for(modules: Mapping[str, Any], inputs: Mapping[str, Any]) -> dict[str, Any]:
    """Make the calls that `Calls.inputs` describes."""
    layers = {n: layer for path, module in modules.items() for n, layer in layers_of(module, path)}
    calls: dict[str, list[Any]] = {}
    for key, argument in inputs.items():
        arguments = calls.setdefault(key.rpartition("#")[0], [])
        arguments.extend([] if key.endswith("#") else [argument])
    return {
        join(path, name): value
        for path, arguments in calls.items()
        if path in layers  # otherwise its outputs are reported as missing
        for name, value in forward.outputs_of(layers[path], arguments).items()
    }


def for_each(modules: Mapping[str, Any], given: Any) -> dict[str, Any]:
    """A case's own tensor, or tuple of them, as `Calls.inputs`. A dict has one for each module."""
    import torch

    if isinstance(given, dict) and all("#" in str(key) for key in given):
        return given  # the case passed on what its base derived
    by_path = given if isinstance(given, dict) else dict.fromkeys(modules, given)
    if not by_path.keys() <= modules.keys():
        raise CaseError("`inputs` returned a dict whose keys name no module; write `outputs` too")
    return {
        f"{path}#{position}": torch.as_tensor(argument)
        for path, arguments in by_path.items()
        for position, argument in enumerate(arguments if type(arguments) is tuple else [arguments])
    }


def flattened(by_model: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
    """Join each module's `Calls.inputs` into those of all."""
    return {
        path + key if key.startswith("#") else join(path, key): argument
        for path, inputs in by_model.items()
        for key, argument in inputs.items()
    }


def by_module(modules: Mapping[str, Any], inputs: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """The reverse of `flattened`."""
    found: dict[str, dict[str, Any]] = {}
    for key, argument in inputs.items():
        owners = (path for path in modules if key.startswith((f"{path}.", f"{path}#")))
        path = max(owners, key=len, default="")
        found.setdefault(path, {})[key[len(path) :].lstrip(".")] = argument
    return found


def copies_of(modules: Mapping[str, Any]) -> dict[str, Any]:
    """Copy each that can be, as a call may change a module: an embedding's `max_norm` does."""
    # deepcopy refuses what a forward pass left behind, as with weight_norm.
    memo = {
        id(value): value.detach()
        for module in modules.values()
        for layer in module.modules()
        for value in vars(layer).values()
        if getattr(value, "grad_fn", None) is not None
    }
    copies = {}
    for path, module in modules.items():
        with contextlib.suppress(Exception):
            copies[path] = module if module in DISPOSABLE else copy.deepcopy(module, dict(memo))
    return copies


def is_scripted(module: Any) -> bool:
    return any(base.__name__ == "ScriptModule" for base in type(module).__mro__)


def _is_torchs_own(module: Any) -> bool:
    return type(module).__module__.startswith("torch.")


def _is_container(module: Any) -> bool:
    import torch

    if is_scripted(module):
        return not hasattr(module, "forward")
    has_forward = "forward" in vars(module) or type(module).forward is not torch.nn.Module.forward
    is_list = isinstance(
        module,
        (torch.nn.ModuleList, torch.nn.ModuleDict, torch.nn.ParameterList, torch.nn.ParameterDict),
    )
    # These only run their module on devices, or through a compiler, that this machine may lack.
    is_compiled = type(module).__name__ == "OptimizedModule"
    is_wrapper = is_compiled or isinstance(module, torch.nn.DataParallel)
    return not has_forward or is_wrapper or (is_list and _is_torchs_own(module))


def _depends_on_inputs(module: Any, arguments: list[Any], answer: Any, is_wide: bool) -> bool:
    def differ(one: Any, other: Any) -> bool:
        return not arrays.same_bytes(one, other, "an output")

    try:
        again = forward.call(module, forward.varied(arguments), is_wide=is_wide)
    except Exception:
        return True
    return not arguments or any(differ(value, again.get(n, b"")) for n, value in answer.items())
