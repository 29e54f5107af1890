"""Holds what a line saw and commanded against what truly happened on the simulated belt."""

import numpy as np

from inline.simulation.scene import Scene
from inline.stages.events import ShotEnded, VerdictGiven


def sightings(run):
    """For each true piece, the verdicts whose centres lie nearest to it; and where the scene starts on the belt."""
    verdicts = [event for event in run.events if isinstance(event, VerdictGiven)]
    pieces = Scene(run.trial.file.line.simulation).pieces(0, run.trial.length_mm + 1500)
    seen = np.array([(one.piece.along_mm, one.piece.across_mm) for one in verdicts])
    true = np.array([(piece.along_mm, piece.across_mm) for piece in pieces])
    apart = seen[:10, None] - true[:30]
    shifts_mm = apart[abs(apart[..., 1]) < 1][:, 0]
    start_mm = np.median(max((shifts_mm[abs(shifts_mm - one) < 1] for one in shifts_mm), key=len))
    nearest = np.linalg.norm(seen[:, None] - [start_mm, 0] - true, axis=2).argmin(axis=1)
    start_mm = np.median(seen[:, 0] - true[nearest, 0])
    found = [[verdicts[index] for index in np.flatnonzero(nearest == number)] for number in range(len(pieces))]
    return [pair for pair in zip(pieces, found, strict=True) if pair[0].along_mm < run.trial.length_mm], start_mm


def require_each_piece_once(run):
    """Shadows and mixed pixels count as product: even one plain camera is out by 1.4 mm and by 18% in area."""
    pairs, start_mm = sightings(run)
    assert len(pairs) > 20
    for true, verdicts in pairs:
        assert len(verdicts) == 1, (true, verdicts)
        piece = verdicts[0].piece
        assert abs(piece.along_mm - start_mm - true.along_mm) < 2, (true, piece)
        assert abs(piece.across_mm - true.across_mm) < 2, (true, piece)
        assert 1 < piece.area_mm2 / true.area_mm2 < 1.25, (true, piece)


def aim_errors_mm(run, outlet="reject"):
    """For each fired pulse, by how much the air of its first nozzle came late or ended early."""
    nozzles, air, (_, start_mm) = run.trial.file.line.outlets[outlet], np.array(run.trial.air[outlet]), sightings(run)
    errors_mm = []
    for shot in run.events:
        if isinstance(shot, ShotEnded) and shot.outcome == "fired" and shot.outlet == outlet:
            for valve, _, from_mm, to_mm in shot.pulses:
                lane = air[np.isclose(air[:, 0], nozzles.across_mm + nozzles.lane_of(valve) * nozzles.pitch_mm)]
                short_mm = np.maximum(lane[:, 2] - (from_mm - start_mm), to_mm - start_mm - lane[:, 3])
                errors_mm.append(short_mm.min())
    return np.array(errors_mm)
