"""Reading a file's pickle without running it, including the arrays that joblib writes inline.

joblib pickles a `NumpyArrayWrapper` in place of each array, and writes the array's data straight
after it, between two opcodes.
"""

from __future__ import annotations

import pickle
from typing import IO, Any

from crossload.portable.errors import Damaged, Unreadable, Unrecognized
from crossload.portable.formats import checkpoints, dtypes, pickle_graph, tensors
from crossload.portable.formats.pickle_graph import Call, Global

#: Also within scikit-learn, which had a copy of joblib until 0.23.
_WRAPPER = "joblib.numpy_pickle.NumpyArrayWrapper"
#: Before joblib 0.10, each array was a file of its own.
OLD_WRAPPERS = ("joblib.numpy_pickle.NDArrayWrapper", "joblib.numpy_pickle.ZNDArrayWrapper")


class FileUnpickler(pickle_graph.InertUnpickler):
    def __init__(self, stream: IO[bytes]) -> None:
        super().__init__(stream)
        #: The module of joblib that the file names; empty for a plain pickle.
        self.joblib_module = ""

    def _build(self) -> None:
        super()._build()
        wrapper = self.stack[-1]
        if wrapper.name.endswith((_WRAPPER, *OLD_WRAPPERS)):
            self.joblib_module = wrapper.name.rpartition(".")[0]
        if wrapper.name.endswith(_WRAPPER):
            self.stack[-1] = self._read_array(wrapper.state)

    def _read_array(self, wrapper: dict[str, Any]) -> Any:
        dtype, shape = wrapper["dtype"], checkpoints.as_shape(wrapper["shape"])
        if dtypes.holds_objects(dtype):
            try:
                return pickle_graph.InertUnpickler(self.source).graph()
            except Unrecognized:  # it ends where the array's own pickle should start
                raise Damaged("its pickle is truncated or damaged") from None
        if wrapper.get("numpy_array_alignment_bytes") is not None:  # since joblib 1.2
            self.read(self.read(1)[0])
        try:
            data = self.read(tensors.count_of(shape) * dtypes.item_size(dtype))
        except Unreadable as error:
            raise Unreadable(f"it holds {error}") from None
        # The same array as a plain pickle would describe it.
        name = "matrix" if str(wrapper["subclass"]).endswith(".matrix") else "ndarray"
        array = Call(Global("numpy", name), ((0,),))
        array.state = (1, shape, dtype, wrapper["order"] == "F", data)
        return array

    dispatch = {**pickle_graph.InertUnpickler.dispatch, pickle.BUILD[0]: _build}
