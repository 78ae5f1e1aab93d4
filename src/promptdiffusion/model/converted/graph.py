"""Writing an ONNX graph as ordinary calls. Weights go straight to a file, so they are never in memory twice."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper

OPSET, IR_VERSION = 20, 9
ALIGNMENT = 65_536  # at which Windows too can map a weight
LARGEST_INLINE = 4096  # bytes


class Graph:
    """`graph.Add(a, b)` adds that operator and names its result. An operand is such a name, or a constant."""

    def __init__(self, weights: BinaryIO) -> None:
        self._weights, self._names = weights, map("v{}".format, count())
        self.proto = helper.make_graph([], "graph", [], [])

    def __getattr__(self, operator: str) -> Callable[..., str]:
        return lambda *operands, **attributes: self.several(1, operator, *operands, **attributes)[0]

    def several(self, outputs: int, operator: str, *operands: Any, **attributes: Any) -> list[str]:
        inputs = [operand if isinstance(operand, str) else self._constant(operand) for operand in operands]
        names = [next(self._names) for _ in range(outputs)]
        self.proto.node.append(helper.make_node(operator, inputs, names, **attributes))
        return names

    def input(self, name: str, kind: type, shape: Sequence[int | None]) -> str:
        element = helper.np_dtype_to_tensor_dtype(np.dtype(kind))
        self.proto.input.append(helper.make_tensor_value_info(name, element, shape))
        return name

    def output(self, *names: str) -> None:
        self.proto.output.extend(helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in names)

    def linear(self, rows: str, *layers: Any) -> list[str]:
        """Each layer's output for `rows` `[N, H]`, from one product."""
        product = self.MatMul(rows, torch.cat([layer.weight.T for layer in layers], 1))
        if layers[0].bias is not None:
            product = self.Add(product, torch.cat([layer.bias for layer in layers]))
        return self.several(len(layers), "Split", product, axis=1, num_outputs=len(layers)) if layers[1:] else [product]

    def heads(self, rows: str, shape: Any) -> str:
        """`[B, heads, T, D]`, from rows that make the shape `[B, T, heads, D]`."""
        return self.Transpose(self.Reshape(rows, shape), perm=[0, 2, 1, 3])

    def attention(self, queries: str, keys: str, values: str, bias: str | None, width: int) -> str:
        """Rows `[B * T, width]`. The scores are not scaled."""
        scores = self.MatMul(queries, self.Transpose(keys, perm=[0, 1, 3, 2]))
        mixed = self.MatMul(self.Softmax(self.Add(scores, bias) if bias else scores), values)
        return self.Reshape(self.Transpose(mixed, perm=[0, 2, 1, 3]), [-1, width])

    def _constant(self, value: Any) -> str:
        given = torch.as_tensor(value).detach()
        array = (given.float() if given.is_floating_point() else given).contiguous().numpy()
        name, element = next(self._names), helper.np_dtype_to_tensor_dtype(array.dtype)
        if array.nbytes <= LARGEST_INLINE:
            self.proto.initializer.append(numpy_helper.from_array(array, name))
            return name
        self._weights.write(bytes(-self._weights.tell() % ALIGNMENT))
        tensor = self.proto.initializer.add(name=name, data_type=element, dims=array.shape)
        tensor.data_location = onnx.TensorProto.EXTERNAL
        place = {"location": Path(self._weights.name).name, "offset": self._weights.tell(), "length": array.nbytes}
        for key, entry in place.items():
            tensor.external_data.add(key=key, value=str(entry))
        self._weights.write(array.data)
        return name


@contextmanager
def new_graph(folder: Path, name: str) -> Iterator[Graph]:
    with (folder / f"{name}.weights").open("wb") as weights:
        yield (graph := Graph(weights))
    model = helper.make_model(graph.proto, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=IR_VERSION)
    onnx.save(model, folder / f"{name}.onnx")
