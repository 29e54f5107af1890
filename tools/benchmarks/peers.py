"""Other ways from a raw line, bands × samples, to its classes: each as fast as its libraries allow."""

import importlib
from collections.abc import Callable

import cv2
import numpy as np
from scipy.signal import savgol_coeffs, savgol_filter

from inline.cli.output import remarks
from tools.benchmarks.timing import Job
from tools.benchmarks.workloads import Workload

Peer = Callable[[np.ndarray], np.ndarray]
TAPS = savgol_coeffs(7, 2).astype(np.float32)


def optional(module: str):
    try:
        return importlib.import_module(module)
    except ImportError:
        remarks.print(f"{module} is not installed, so that peer is left out.")
        return None


def job(workload: Workload, peer: Peer, lines: int) -> Job:
    return lambda: np.array([peer(line) for line in workload.raw[:lines]]), lines


def _gain_and_offset(workload: Workload):
    gain = workload.references.gain()[0]
    return gain, -workload.references.dark[0] * gain


def usual(workload: Workload, predict) -> Peer:
    """scipy's filter, then a fitted estimator."""
    gain, offset = _gain_and_offset(workload)

    def label(line):
        smooth = savgol_filter((line * gain + offset).T, 7, 2, axis=1)[:, 3:-3]
        mean = smooth.mean(axis=1, keepdims=True)
        return predict((smooth - mean) / smooth.std(axis=1, keepdims=True) + mean)

    return label


def _smoother(workload: Workload):
    gain, offset = _gain_and_offset(workload)
    reflectance, smoothed = np.empty_like(gain), np.empty_like(gain)
    averager = np.full(workload.bands - 6, 1 / (workload.bands - 6), np.float32)

    def smooth(line):
        """The smoothed spectra, and the scale and shift that make modified SNV of them."""
        np.add(np.multiply(line, gain, out=reflectance), offset, out=reflectance)
        values = cv2.filter2D(reflectance, -1, TAPS[:, None], smoothed)[3:-3]
        mean = averager @ values
        scale = (np.einsum("bp,bp->p", values, values) * averager[0] - mean * mean) ** -0.5
        return values, scale, mean - mean * scale

    return smooth


def tuned(workload: Workload, predict) -> Peer:
    """Preprocessing in numpy and OpenCV, then a fitted estimator."""
    smooth = _smoother(workload)

    def label(line):
        values, scale, shift = smooth(line)
        return predict(np.ascontiguousarray((values * scale + shift).T))

    return label


def _float32(layers):
    return [(layer.weights.astype(np.float32), layer.bias.astype(np.float32)[:, None]) for layer in layers]


def tuned_network(workload: Workload, layers) -> Peer:
    """numpy and OpenCV throughout, with SNV folded into the first layer."""
    smooth, ((weights, bias), *later) = _smoother(workload), _float32(layers)
    totals = weights.sum(axis=1, keepdims=True)

    def label(line):
        values, scale, shift = smooth(line)
        units = weights @ values * scale + totals * shift + bias
        for next_weights, next_bias in later:
            units = next_weights @ np.maximum(units, 0) + next_bias
        return units.argmax(axis=0)

    return label


def _session(onnxruntime, model):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    session = onnxruntime.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])
    given, wanted = session.get_inputs()[0].name, [session.get_outputs()[0].name]
    return lambda values: session.run(wanted, {given: values})[0]


def onnx_network(workload: Workload, layers) -> Peer | None:
    """One graph from counts to classes."""
    if not (onnxruntime := optional("onnxruntime")) or not (onnx := optional("onnx")):
        return None
    nodes, constants = [], []

    def node(operation, *inputs, **attributes):
        names = []
        for value in inputs:
            if not isinstance(value, str):
                constants.append(onnx.numpy_helper.from_array(np.ascontiguousarray(value), f"c{len(constants)}"))
            names.append(value if isinstance(value, str) else constants[-1].name)
        nodes.append(onnx.helper.make_node(operation, names, [f"n{len(nodes)}"], **attributes))
        return nodes[-1].output[0]

    (gain, offset), ((weights, bias), *later) = _gain_and_offset(workload), _float32(layers)
    values = node("Add", node("Mul", node("Cast", "raw", to=onnx.TensorProto.FLOAT), gain), offset)
    values = node("Conv", node("Unsqueeze", values, np.array([0, 1])), TAPS.reshape(1, 1, -1, 1))
    values = node("Squeeze", values, np.array([0, 1]))
    mean, squares = (node("ReduceMean", each, axes=[0]) for each in (values, node("Mul", values, values)))
    scale = node("Reciprocal", node("Sqrt", node("Sub", squares, node("Mul", mean, mean))))
    shift = node("Mul", weights.sum(axis=1, keepdims=True), node("Sub", mean, node("Mul", mean, scale)))
    units = node("Add", node("Add", node("Mul", node("MatMul", weights, values), scale), shift), bias)
    for next_weights, next_bias in later:
        units = node("Add", node("MatMul", next_weights, node("Relu", units)), next_bias)
    best, described = node("ArgMax", units, axis=0, keepdims=0), onnx.helper.make_tensor_value_info
    ends = [described("raw", onnx.TensorProto.UINT16, gain.shape)], [described(best, onnx.TensorProto.INT64, None)]
    graph = onnx.helper.make_graph(nodes, "line", *ends, constants)
    model = onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 17)], ir_version=8)
    return _session(onnxruntime, model)


def onnx_svc(workload: Workload, svc) -> Peer | None:
    if not (onnxruntime := optional("onnxruntime")) or not (skl2onnx := optional("skl2onnx")):
        return None
    return tuned(workload, _session(onnxruntime, skl2onnx.to_onnx(svc, svc.support_vectors_[:1].astype(np.float32))))


def intelex(workload: Workload, module: str, estimator, features, classes) -> Peer | None:
    """The estimator's namesake in scikit-learn-intelex, in float32."""
    if not (library := optional(f"sklearnex.{module}")):
        return None
    importlib.import_module("daal4py").daalinit(1)
    twin = getattr(library, type(estimator).__name__)(**estimator.get_params())
    twin.n_jobs = 1
    return tuned(workload, twin.fit(features, classes).predict)


def faiss_neighbours(workload: Workload, features, classes, neighbours: int) -> Peer | None:
    if not (faiss := optional("faiss")):
        return None
    index, one_hot = faiss.IndexFlatL2(features.shape[1]), np.eye(workload.classes)[classes]
    index.add(features)
    return tuned(workload, lambda pixels: one_hot[index.search(pixels, neighbours)[1]].sum(axis=1).argmax(axis=1))
