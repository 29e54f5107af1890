"""Which recipe, models and references made each verdict."""

import math
from collections import deque
from collections.abc import Sequence

from inline.grading.grader import Graded
from inline.grading.inspection import Inspection
from inline.settings.bundles import Calibration, Setup
from inline.stages.base import KEPT_BUNDLES
from inline.stages.events import Provenance
from inline.stages.messages import Strip


class Origins:
    def __init__(self, cameras: Sequence[str]):
        self._cameras = cameras
        self._digests = {0: ""}  # of calibrations, by number
        self._setups: dict[Inspection, Setup] = {}
        self._changes = [deque([(-math.inf, 0)], maxlen=16) for _ in cameras]  # from where, and to which calibration

    def add_calibration(self, calibration: Calibration) -> None:
        self._digests[calibration.number] = calibration.digest

    def add_setup(self, inspection: Inspection, setup: Setup) -> None:
        self._setups = dict([*self._setups.items(), (inspection, setup)][-KEPT_BUNDLES:])

    def follow(self, strip: Strip) -> None:
        changes = self._changes[strip.camera]
        if strip.calibration != changes[-1][1]:
            changes.append((strip.edges_mm[0] if changes[-1][1] else -math.inf, strip.calibration))

    def of(self, graded: Graded) -> Provenance:
        """The references are those that saw the piece's front."""
        references = {
            name: self._digests[next((one for from_mm, one in reversed(changes) if from_mm <= graded.front_mm), 0)]
            for name, changes in zip(self._cameras, self._changes, strict=True)
        }
        setup = self._setups[graded.inspection]
        return Provenance(setup.recipe_digest, setup.model_digests, references)
