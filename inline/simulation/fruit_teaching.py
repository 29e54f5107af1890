"""Teaches a model of whole fruit on trays of simulated fruit that is picked for its defects, and never scored."""

from collections.abc import Mapping
from itertools import chain
from typing import Any

from inline.files.captures import capture_of
from inline.files.labels import Labels
from inline.models.model import Model
from inline.parallel import in_threads
from inline.simulation.cups import CupScene
from inline.simulation.optics import Optics
from inline.simulation.settings import BeltSettings
from inline.simulation.teaching import labelled_frames
from inline.simulation.views import ViewRenderer
from inline.spectra.background import Belt
from inline.spectra.references import References
from inline.spectra.scans import Scan
from inline.training.examples import Example
from inline.training.fruit_judge import spots_in_example, with_judge
from inline.training.fruit_options import FruitOptions
from inline.training.options import TrainingOptions
from inline.training.train import steady_numerics, train

TRAY_FRAMES = 24  # each shows a row of cups
PIXEL_TRAYS, SPOT_TRAYS = {"apples": 24, "potatoes": 20}, {"apples": 60, "potatoes": 72}
PER_CLASS = 120_000
NETWORK = {"hidden": "48x24", "alpha": 1e-4}  # labels from the truth need little restraint
WIDEST_SCALE = 10.0

_PICKED = {"length_mm": None, "filled_share": 1.0, "blemished_share": 1.0}
_FOR_PIXELS = {"each_kind_share": 0.5, "extra_patches": 5}  # each patch has its own look, so many teach more
_FOR_SPOTS = {"each_kind_share": 0.45, "extra_patches": 0}  # nearer to a real belt, since a judge weighs the odds


def fruit_model(belt: BeltSettings, optics: Optics, references: References, empty: Belt, classifier: str) -> Model:
    """The pixels' classifier sees each of its fruit once. The judge of spots sees other fruit, in every view."""

    def tray(stream: str, seed: int, picked: Mapping[str, Any], views: int) -> Example:
        scene = CupScene(belt.model_copy(update={**_PICKED, **picked, "seed": seed}), stream, measured=False)
        raw, labels = labelled_frames(ViewRenderer(scene, optics), TRAY_FRAMES, 0, views)
        names = {number: name for number, name in scene.class_names.items() if (labels == number).any()}
        return Scan(capture_of(raw.swapaxes(1, 2), optics.wavelengths_nm), references, empty), Labels(labels, names)

    fruit = FruitOptions(sampling="edges", vary_light=0.0, widest_scale=WIDEST_SCALE, judged=False)
    parameters = NETWORK if classifier == "mlp" else {}
    options = TrainingOptions(
        classifier=classifier, parameters=parameters, per_class=PER_CLASS, fruit=fruit, seams=False, folds=0
    )
    trays = in_threads(lambda seed: tray("teaching", seed, _FOR_PIXELS, 1), range(PIXEL_TRAYS[belt.product]))
    model = train(list(trays), options)
    with steady_numerics():
        spots = in_threads(
            lambda seed: spots_in_example(model, tray("judging", seed, _FOR_SPOTS, belt.views)),
            range(SPOT_TRAYS[belt.product]),
        )
        return with_judge(model, chain.from_iterable(spots))
