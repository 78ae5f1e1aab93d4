"""Which runtime should decode? Nearly all of a step is products with weights, so this times those, on one thread.

The layers have the sizes of flan-t5-base's, and random weights. It needs `pip install openvino torchao`.
"""

import tempfile
import time
from pathlib import Path

import numpy as np
import openvino
import openvino.opset13 as op
import pandas
import torch
from reports import table
from torchao.quantization import Int8DynamicActivationInt8WeightConfig, quantize_

from promptdiffusion.model.converted.graph import new_graph
from promptdiffusion.model.converted.running import Session
from promptdiffusion.model.runtime import Runtime

WIDTH, INNER, PAIRS, ROUNDS = 768, 2048, 18, 3
ROWS = (1, 3, 6, 18, 64)  # one record has 6 beams, one prompt 18, and a batch up to 64

torch.set_num_threads(1)
torch.set_grad_enabled(False)
torch.manual_seed(0)
weights = [torch.randn(n, k) / k**0.5 for _ in range(PAIRS) for n, k in ((INNER, WIDTH), (WIDTH, INNER))]


def rounded(weight, largest):
    scales = weight.abs().amax(1, keepdim=True) / largest
    return (weight / scales).round(), scales


def under_pytorch(*, int8):
    layers = torch.nn.Sequential(*(torch.nn.Linear(*weight.T.shape, bias=False) for weight in weights))
    for layer, weight in zip(layers, weights, strict=True):
        layer.weight.data = weight
    if int8:
        quantize_(layers, Int8DynamicActivationInt8WeightConfig())
    return layers


def under_onnx_runtime(*, int8):
    """In int8, each row has its own scale. The weights take 7 bits, as a product of 8 can overflow without VNNI."""
    with tempfile.TemporaryDirectory() as folder:
        with new_graph(Path(folder), "layers") as graph:
            rows = graph.input("rows", np.float32, [None, WIDTH])
            for weight in weights:
                if not int8:
                    rows = graph.MatMul(rows, weight.T)
                    continue
                (integers, scales), zero = rounded(weight, 63), torch.tensor(128, dtype=torch.uint8)
                own = graph.Div(graph.ReduceMax(graph.Abs(rows), [1]), 127.0)
                rows = graph.MatMulInteger(
                    graph.QuantizeLinear(graph.Div(rows, own), 1.0, zero), integers.T.char(), zero
                )
                rows = graph.Mul(graph.Mul(graph.Cast(rows, to=1), own), scales.T)
            graph.output(rows)
        session = Session(Path(folder) / "layers.onnx")
    return lambda rows: session(rows=rows)[0]


def under_openvino(*, int8):
    given = rows = op.parameter([-1, WIDTH], np.float32)
    for weight in weights:
        integers, scales = rounded(weight, 127)
        packed = op.multiply(op.convert(op.constant(integers.char().numpy()), "f32"), op.constant(scales.numpy()))
        rows = op.matmul(rows, packed if int8 else op.constant(weight.numpy()), False, True)
    model = openvino.Core().compile_model(openvino.Model([rows], [given]), "CPU", {"INFERENCE_NUM_THREADS": 1})
    return lambda rows: torch.from_numpy(model(rows.numpy())[0])


def milliseconds(run, rows):
    started = time.process_time()
    run(rows)
    return 1000 * (time.process_time() - started)


runtimes = {
    "PyTorch fp32": under_pytorch(int8=False),
    "torchao int8": under_pytorch(int8=True),
    "OpenVINO fp32": under_openvino(int8=False),
    "OpenVINO int8": under_openvino(int8=True),
    "ONNX Runtime fp32": under_onnx_runtime(int8=False),
    "ONNX Runtime int8": under_onnx_runtime(int8=True),
}
inputs, found = torch.randn(max(ROWS), WIDTH), {}
exact = runtimes["PyTorch fp32"](inputs[:3])
for name, run in runtimes.items():
    found[name] = {f"Rows: {n}": min(milliseconds(run, inputs[:n]) for _ in range(ROUNDS)) for n in ROWS}
frame = pandas.DataFrame(found).T
frame = frame.iloc[0] / frame
frame["Error %"] = [100 * float((run(inputs[:3]) - exact).norm() / exact.norm()) for run in runtimes.values()]
report = table(f"How many times as fast as PyTorch, on {Runtime.choose('cpu', 'fp32').hardware}", frame).lstrip()
(Path(__file__).parent / "speed" / "runtimes.md").write_text(report, encoding="utf-8")
print(report)
