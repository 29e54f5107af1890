"""Joins runs into pieces, applies the recipe, and accounts for every line."""

import math
from collections import deque
from collections.abc import Iterator, Sequence

import numpy as np

from inline.grading.grader import Graded, Grader, warm_grading
from inline.grading.inspection import Inspection
from inline.grading.recipe import REJECT, Recipe
from inline.grading.runs import RUN
from inline.settings.budget import Budget
from inline.settings.bundles import Bundle, Setup
from inline.stages.base import KEPT_BUNDLES, Context, Prepared, Stage
from inline.stages.events import Escape, Gap, Provenance, VerdictGiven
from inline.stages.faults import Fault
from inline.stages.gaps import LASTING, AirBudget, Handling, OpenGap
from inline.stages.messages import End, Labelled, Loss, Message, Shot, ShotOutcome, Strip, Verdicts
from inline.stages.share import ShareWatch

PIECES_PER_START = 10**11  # piece numbers stay distinct when the stage restarts
ALARM_S, FAULT_S = 10.0, 1.0


class GradeStage(Stage):
    def __init__(self, context: Context):
        super().__init__(context)
        budget, self._names = Budget.of(self.line), list(self.line.cameras)
        self._first_look_mm = budget.first_look_mm
        self._report_every_mm = budget.software_ms / 10 * budget.speed_mm_s / 1000
        cameras = zip(self.line.mounts, self.line.geometries, strict=True)
        upstream_mm = min(mount.offset_mm - mount.format.rows * place.mm_per_line for mount, place in cameras)
        self._most_lag_mm = budget.distance_mm - upstream_mm

        self._setups: Prepared[tuple[Inspection, Setup]] = Prepared()
        self._calibrations: dict[int, str] = {0: ""}
        self._grader: Grader | None = None
        self._in_use: dict[Inspection, Setup] = {}
        self._newest_setup, self._recipe = -1, Recipe()
        self._references = [deque([(-math.inf, 0)], maxlen=16) for _ in self._names]  # from where, and which

        self._received_mm = [-math.inf] * len(self._names)
        self._gaps: list[OpenGap | None] = [None] * len(self._names)
        self._air, self._share = AirBudget(self.line.belt), ShareWatch()
        self._shots: list[Shot] = []
        self._blind_mm = self._reported_mm = -math.inf
        self._running = set(range(len(self._names)))
        warm_grading()

    def prepare(self, bundle: Bundle) -> None:
        if isinstance(bundle, Setup):
            self._setups[bundle.number] = Inspection(bundle.recipe(), self.line.geometries, bundle.class_names), bundle
        else:
            self._calibrations[bundle.number] = bundle.digest

    def receive(self, messages: Sequence[Message]) -> Iterator[Message]:
        for message in messages:
            if isinstance(message, Labelled):
                self._take(message)
                if self._shots:
                    yield self._verdicts()
            elif isinstance(message, ShotOutcome):
                self._note_outcome(message)
            elif isinstance(message, End):
                self._running.discard(message.camera)
                if not self._running:
                    yield from self._finish()
        if self._grader and self._grader.decided_mm >= self._reported_mm + self._report_every_mm > -math.inf:
            yield self._verdicts()

    def _take(self, message: Labelled) -> None:
        strip, camera = message.strip, message.strip.camera
        grader = self._follow_settings(strip)
        from_mm, to_mm = strip.edges_mm[0], strip.edges_mm[-1]
        if self._received_mm[camera] == -math.inf:
            # A piece that lies across the first line may have a defect on the part that was not seen.
            self._received_mm[camera], self._blind_mm = from_mm, max(self._blind_mm, from_mm + self._first_look_mm)
            self._reported_mm = max(self._reported_mm, from_mm - self._most_lag_mm)
        if from_mm > self._received_mm[camera]:
            self._lose(grader, camera, from_mm, Loss.INTERRUPTED)
        elif from_mm < to_mm <= self._received_mm[camera]:
            return  # given up already

        if strip.loss:
            self._lose(grader, camera, to_mm, strip.loss, strip.lines)
        else:
            self.counts["lines"] += strip.lines
            edges_mm = np.array(strip.edges_mm)
            if from_mm < self._received_mm[camera]:
                np.maximum(edges_mm, self._received_mm[camera], out=edges_mm)
            if gap := self._gaps[camera]:
                self._gaps[camera] = None
                if gap.lines or gap.handled_mm < edges_mm[0]:
                    self._report_gap(camera, gap, float(edges_mm[0]), "bridged")
                    edges_mm[0] = gap.handled_mm
            self._received_mm[camera] = float(edges_mm[-1])
            self._judge(grader.add(camera, edges_mm, np.frombuffer(message.runs, RUN)))

        if len(self._names) > 1:
            self._give_up_waiting(grader, to_mm - self._most_lag_mm)

    def _give_up_waiting(self, grader: Grader, passed_mm: float) -> None:
        """A silent camera must not make the others' lines pile up."""
        for camera, received_mm in enumerate(self._received_mm):
            if received_mm == -math.inf and passed_mm > self._blind_mm:
                self._received_mm[camera] = self._blind_mm
            elif -math.inf < received_mm < passed_mm - self._first_look_mm:
                self._lose(grader, camera, passed_mm, Loss.INTERRUPTED)

    def _follow_settings(self, strip: Strip) -> Grader:
        if strip.setup > self._newest_setup:
            if not self._grader:
                sizes = self._first_look_mm, self.line.belt.longest_piece_mm
                first_piece = self.context.restarts * PIECES_PER_START
                self._grader = Grader(self.line.geometries, self._use(strip.former_setup), *sizes, first_piece)
            if strip.setup > self._newest_setup:
                self._grader.change(max(strip.setup_from_mm, self._grader.complete_mm), self._use(strip.setup))
        if strip.calibration != self._references[strip.camera][-1][1]:
            first = self._references[strip.camera][-1][1] == 0
            self._references[strip.camera].append((-math.inf if first else strip.edges_mm[0], strip.calibration))
        assert self._grader
        return self._grader

    def _use(self, number: int) -> Inspection:
        inspection, setup = self._setups[number]
        self._in_use = dict([*self._in_use.items(), (inspection, setup)][-KEPT_BUNDLES:])
        self._newest_setup, self._recipe = number, inspection.recipe
        return inspection

    def _lose(self, grader: Grader, camera: int, to_mm: float, loss: Loss, lines: int | None = None) -> None:
        from_mm, geometry = self._received_mm[camera], self.line.geometries[camera]
        self._received_mm[camera] = to_mm = max(from_mm, to_mm)
        lines = round((to_mm - from_mm) / geometry.mm_per_line) if lines is None else lines
        self.counts.update({"lines": lines, "lines_lost": lines, f"lost/{loss}": lines})

        gap = self._gaps[camera] = self._gaps[camera] or OpenGap(from_mm, from_mm, loss)
        gap.loss, gap.lines = loss, gap.lines + lines
        detail = f"{self._names[camera]}: {loss}"
        if loss not in LASTING:
            self.raise_fault(Fault.LINES_LOST, detail, ALARM_S)
            if to_mm - gap.from_mm < self._recipe.smallest_defect_mm - 1e-3:
                return
        if to_mm == gap.handled_mm:
            return

        handling: Handling = "passed"
        if loss not in LASTING and self._air.spend(gap.handled_mm, to_mm):
            handling = "ejected"
            cover = np.array([geometry.across_mm, geometry.across_to_mm, gap.handled_mm, to_mm], np.float64)
            middle = (gap.handled_mm + to_mm) / 2, (geometry.across_mm + geometry.across_to_mm) / 2
            self._shots.append(Shot(None, self._recipe.reject_outlet, cover.tobytes(), *middle, to_mm))
        else:
            self._blind_mm = max(self._blind_mm, to_mm)
            if loss not in LASTING:
                self.raise_fault(Fault.OVERLOADED if loss == Loss.OVERLOAD else Fault.BELT_UNSEEN, detail, FAULT_S)
        self._report_gap(camera, gap, to_mm, handling)
        self._judge(grader.add_gap(camera, gap.handled_mm, to_mm))
        gap.handled_mm = to_mm

    def _report_gap(self, camera: int, gap: OpenGap, to_mm: float, handling: Handling) -> None:
        event = Gap(self._names[camera], gap.handled_mm, to_mm, gap.lines, gap.loss.value, handling)
        gap.lines = 0
        for earlier in self.events[-len(self._names) :]:
            if isinstance(earlier, Gap) and (earlier.camera, earlier.to_mm, earlier.cause, earlier.handled) == (
                event.camera,
                event.from_mm,
                event.cause,
                event.handled,
            ):
                earlier.to_mm, earlier.lines = to_mm, earlier.lines + event.lines
                return
        self.counts[f"gaps/{handling}"] += 1
        self.events.append(event)

    def _judge(self, looks: list[Graded]) -> None:
        for graded in looks:
            verdict, piece = graded.verdict, graded.verdict.piece
            if graded.cover is not None:
                place = piece.along_mm, piece.across_mm
                self._shots.append(Shot(piece.id, verdict.outlet, graded.cover.tobytes(), *place, graded.seen_mm))
            if graded.cut:
                self.raise_fault(Fault.STREAK, f"{piece.across_mm:.0f} mm across the belt", ALARM_S)
            if not graded.ended:
                continue
            self.counts["pieces"] += 1
            self.counts[f"grade/{verdict.grade}"] += 1
            if verdict.verdict == "eject":
                self.counts["ejected"] += 1
            if verdict.limit:
                self.counts[f"limit/{verdict.limit}"] += 1
            if self._share.add(verdict.grade == REJECT, piece.across_mm):
                self.set_fault(Fault.EJECTED_SHARE, self._share.complaint(graded.inspection.recipe.ejected_share))
            outcome = verdict.verdict, verdict.grade, verdict.outlet, verdict.limit, verdict.reason
            self.events.append(VerdictGiven(piece, *outcome, self._provenance(graded)))

    def _provenance(self, graded: Graded) -> Provenance:
        setup = self._in_use[graded.inspection]
        references = {
            name: self._calibrations[next((n for mm, n in reversed(changes) if mm <= graded.front_mm), changes[0][1])]
            for name, changes in zip(self._names, self._references, strict=True)
        }
        return Provenance(setup.recipe_digest, setup.model_digests, references)

    def _note_outcome(self, shot: ShotOutcome) -> None:
        if shot.outcome != "fired":
            self.counts["escaped"] += 1
            self.events.append(Escape(shot.piece, shot.outlet, shot.along_mm, shot.outcome))

    def _verdicts(self) -> Verdicts:
        assert self._grader
        shots, self._shots = self._shots, []
        self._reported_mm = max(self._reported_mm, self._grader.decided_mm)
        return Verdicts(shots, self._grader.decided_mm, self._blind_mm, max(self._received_mm))

    def _finish(self) -> Iterator[Message]:
        if self._grader:
            self._judge(self._grader.finish())
            yield self._verdicts()
        self.finished = True
        yield End(0)
