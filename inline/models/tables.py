"""Any model of three bands as one look-up a pixel."""

import msgspec
import numpy as np

from inline.errors import InputError
from inline.models.forms import Table
from inline.models.model import Model
from inline.spectra.preprocessing import Preprocessing


def tabulate(model: Model, top: float = 1.0, levels: int = 256) -> Model:
    """Asks the model about every colour up to `top`; brighter ones count as that. Exact for 8-bit colour."""
    if model.bands != 3 or len(model.plan.sources) != 3:
        raise InputError(f"a look-up table needs a model of three bands, and this one has {len(model.plan.sources)}")
    values = np.linspace(0, top, levels, dtype=np.float32)
    plane = np.stack(np.meshgrid(0, values, values, indexing="ij"), axis=-1, dtype=np.float32).reshape(-1, 3)
    classes = np.empty((levels, levels, levels), np.uint8)
    for level, value in enumerate(values):
        plane[:, 0] = value
        classes[level] = model.predict(plane).reshape(levels, levels)
    table = Table(classes, len(model.class_names), top)
    return msgspec.structs.replace(model, preprocessing=Preprocessing(), form=table)
