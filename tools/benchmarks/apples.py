"""One view of an apple at Unay and Gosselin's full size, from raw counts to labels."""

from collections.abc import Callable, Iterator
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from inline.files.captures import capture_of
from inline.files.labels import Labels
from inline.grading.geometry import Geometry
from inline.grading.labelling import Labelling
from inline.grading.readers import reader_of
from inline.labels import FIRST_CLASS
from inline.models.forms import Network
from inline.models.model import Model
from inline.simulation.cups import CupScene
from inline.simulation.settings import BeltSettings
from inline.simulation.teaching import teaching_set
from inline.simulation.views import ViewRenderer, view_optics
from inline.spectra.background import Belt
from inline.spectra.calibration import Calibrator
from inline.spectra.references import References
from inline.spectra.scans import Scan
from inline.spectra.tiles import Tiles
from inline.training.fruit_options import FruitOptions
from inline.training.options import TrainingOptions
from inline.training.train import train
from tools.benchmarks.timing import Row, rates

ROWS, MM_PER_PIXEL, VIEWS, TAUGHT = 430, 0.232, 16, 24
FRUIT_LEVEL, BAND_750 = 0.055, 2
PAPERS_NETWORK = {"hidden": "5", "activation": "logistic", "scale": "standard"}
PEER = "numpy, OpenCV and ONNX Runtime"

Labeller = Callable[[NDArray[Any]], NDArray[np.uint8]]


def rows() -> Iterator[Row]:
    settings = BeltSettings(product="apples", lanes=1, width_mm=130)
    optics = view_optics(settings, MM_PER_PIXEL).model_copy(update={"rows": ROWS})
    taught = teaching_set(settings, optics, TAUGHT * ROWS, purity=0)
    dark, white = (raw.reshape(-1, ROWS, *raw.shape[1:]).mean(axis=0) for raw in (taught.dark, taught.white))
    references = References.of(dark, white, optics.full_scale)
    scan = Scan(
        capture_of(taught.raw.swapaxes(1, 2), optics.wavelengths_nm),
        references,
        Belt.of_lines(taught.empty_belt, references),
    )
    camera = ViewRenderer(CupScene(settings), optics)
    views = [camera.lines(camera.frame_mm(cup)) for cup in range(VIEWS)]

    def model_of(fruit: FruitOptions, parameters: dict[str, str]) -> Model:
        options = TrainingOptions(classifier="mlp", parameters=parameters, fruit=fruit, per_class=1800, folds=0)
        return train([(scan, Labels(taught.labels, taught.class_names))], options)

    papers = model_of(FruitOptions(features="fruit", stems=()), PAPERS_NETWORK)
    labellers = {
        "ours": _ours(papers, scan.calibrator, unknown=False),
        PEER: _peer(papers, references),
        "with the test for unknown": _ours(papers, scan.calibrator, unknown=True),
        "with texture, 32 hidden units, stems and unknown": _ours(model_of(FruitOptions(), {}), scan.calibrator, True),
    }
    ours, theirs = (np.array([labellers[name](view) for view in views]) for name in ("ours", PEER))
    agreement = np.mean((ours == theirs)[(ours > 0) & (theirs > 0)])
    timed = rates({name: (lambda label=label: list(map(label, views)), VIEWS) for name, label in labellers.items()})
    others = "; ".join(f"{name}: {rate:,.0f}" for name, rate in timed.items() if name.startswith("with"))
    note = f"the paper's 29 features and 5 sigmoid units; the labels agree on {agreement:.1%} of the fruit; {others}"
    yield Row("An apple view, 430 × 560 × 4", "views/s", timed["ours"], {PEER: timed[PEER]}, 3, note)


def _ours(model: Model, calibrator: Calibrator, unknown: bool) -> Labeller:
    reader = reader_of(model, model.wavelengths_nm, model.bands, unknown, glare=False)
    labelling: Labelling[None] = Labelling(Geometry(calibrator.samples, 1.0, 1.0), model.bands)
    tiles, edges_mm = Tiles.buffer(calibrator.most_tiles(ROWS), model.bands), np.arange(ROWS + 1.0)

    def label(raw: NDArray[Any]) -> NDArray[np.uint8]:
        edges_mm[:] += ROWS + 1
        done = labelling.add_for_images(None, tiles[: calibrator.run(raw, tiles)], edges_mm.tolist(), (reader, reader))
        return (done or labelling.flush_images())[0][1][0]

    return label


def _peer(model: Model, references: References) -> Labeller:
    """Calibrates one band to find the fruit, and the others only in its box. The fruit's statistics become a bias."""
    session, dark, gain = _session(model), references.dark, references.gain()
    least = (dark + FRUIT_LEVEL / gain)[:, BAND_750].astype(np.uint8)

    def label(raw: NDArray[Any]) -> NDArray[np.uint8]:
        outlines, _ = cv2.findContours((raw[:, BAND_750] > least).view(np.uint8), cv2.RETR_EXTERNAL, 2)
        outline, labels = max(outlines, key=cv2.contourArea), np.zeros(least.shape, np.uint8)
        cv2.drawContours(labels, [outline], 0, 1, cv2.FILLED)
        left, top, width, height = cv2.boundingRect(outline)
        box = np.s_[top : top + height, ..., left : left + width]
        mask, planes = labels[box], ((raw[box] - dark[box]) * gain[box]).swapaxes(0, 1)
        picture = cv2.copyMakeBorder(cv2.merge(list(planes)), 1, 1, 1, 1, cv2.BORDER_REPLICATE)
        padded = cv2.copyMakeBorder(mask, 1, 1, 1, 1, cv2.BORDER_CONSTANT)
        overall, places = np.concatenate(cv2.meanStdDev(picture, mask=padded)).T, np.flatnonzero(padded.view(bool))
        steps = np.array([0, -width - 2, width + 2, -1, 1])
        near = picture.reshape(-1, 4).view("V16").ravel().take(places[:, None] + steps).view(np.float32)
        m = cv2.moments(mask, True)
        rr, rc, cc = (m[key] / m["m00"] for key in ("mu02", "mu11", "mu20"))
        y = np.arange(height, dtype=np.float32)[:, None] - m["m01"] / m["m00"]
        x = np.arange(width, dtype=np.float32) - m["m10"] / m["m00"]
        distance = np.sqrt((cc * y * y + (rr * x - 2 * rc * y) * x)[mask > 0] / (4 * (rr * cc - rc * rc)))
        inputs = {"near": near, "overall": overall.astype(np.float32), "distance": distance[None]}
        mask[mask > 0] = session.run(None, inputs)[0][0] + FIRST_CLASS
        return labels

    return label


def _session(model: Model) -> Any:
    """Units × pixels, which suits so few units best."""
    import onnxruntime
    from onnx import TensorProto, helper, numpy_helper

    assert isinstance(model.form, Network)
    first, last = model.form.layers
    arrays = {
        **dict(zip(("w_near", "w_overall", "w_distance"), np.hsplit(first.weights, [20, 28]), strict=True)),
        "b_first": first.bias[:, None],
        "w_last": last.weights,
        "b_last": last.bias[:, None],
    }
    nodes = [
        helper.make_node("Gemm", ["w_overall", "overall", "b_first"], ["bias"], transB=1),
        helper.make_node("Gemm", ["w_distance", "distance", "bias"], ["part"]),
        helper.make_node("Gemm", ["w_near", "near", "part"], ["sums"], transB=1),
        helper.make_node("Sigmoid", ["sums"], ["units"]),
        helper.make_node("Gemm", ["w_last", "units", "b_last"], ["scores"]),
        helper.make_node("ArgMax", ["scores"], ["best"], axis=0),
    ]
    shapes = {"near": ["pixels", 20], "overall": [1, 8], "distance": [1, "pixels"]}
    graph = helper.make_graph(
        nodes,
        "apple",
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name, shape in shapes.items()],
        [helper.make_tensor_value_info("best", TensorProto.INT64, [1, "pixels"])],
        [numpy_helper.from_array(np.ascontiguousarray(array, np.float32), name) for name, array in arrays.items()],
    )
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    built = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    return onnxruntime.InferenceSession(built.SerializeToString(), options)
