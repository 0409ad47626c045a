from pathlib import Path

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from crossload.libraries.onnx.cases import ONNXCase


class Product(ONNXCase):
    name = "onnx"

    def made(self, factor=1, output="y"):
        weights = numpy_helper.from_array(np.float32([[1, 2], [3, 4]]) * factor, "weights")
        sides = (
            helper.make_tensor_value_info(n, TensorProto.FLOAT, [None, 2]) for n in ("x", output)
        )
        node = helper.make_node("MatMul", ["x", "weights"], [output])
        graph = helper.make_graph([node], "product", [next(sides)], [next(sides)], [weights])
        operators = [helper.make_opsetid("", 13)]
        model = helper.make_model(graph, ir_version=8, opset_imports=operators)
        Path("made.onnx").write_bytes(model.SerializeToString())
        return self.load(Path("made.onnx").absolute())

    def build(self):
        return self.made()

    def spoil_weights(self, model):
        return self.made(factor=2)

    def spoil_name(self, model):
        return self.made(output="z")
