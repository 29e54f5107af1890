"""Joins runs into pieces, applies the recipe, and accounts for every line."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from msgspec.structs import asdict

from inline.grading.grader import Cutoffs, Graded, Grader, warm_grading
from inline.grading.inspection import Inspection
from inline.grading.recipe import REJECT, Recipe
from inline.grading.runs import NO_RUNS, RUN
from inline.grading.valve_lanes import ValveLanes
from inline.grading.views import each_view, split_views
from inline.settings.budget import Budget
from inline.settings.bundles import Bundle, Setup
from inline.stages.aftermath import Aftermath, Judged
from inline.stages.base import Context, Prepared, Stage
from inline.stages.events import Escape, Gap, VerdictGiven
from inline.stages.faults import Fault
from inline.stages.gaps import LASTING, AirBudget, Ledger
from inline.stages.messages import FIRED, VALVES_OFF, End, Labelled, Loss, Message, Shot, ShotOutcome, Strip, Verdicts
from inline.stages.provenance import Origins
from inline.stages.share import ShareWatch

PIECES_PER_START = 10**11  # piece numbers stay distinct when the stage restarts
ALARM_S, FAULT_S = 10.0, 1.0


class GradeStage(Stage):
    def __init__(self, context: Context):
        super().__init__(context)
        line, budget = self.line, Budget.of(self.line)
        self._most_lag_mm = budget.distance_mm - line.upstream_mm
        self._report_every_mm = budget.software_ms / 10 * budget.speed_mm_s / 1000
        self._farthest_mm = line.farthest_mm
        settle_mm = self._farthest_mm + line.belt.longest_piece_mm
        self._cutoffs = Cutoffs(budget.first_look_mm, line.belt.longest_piece_mm, settle_mm)

        self._setups: Prepared[tuple[Inspection, Setup]] = Prepared()
        self._grader: Grader | None = None
        self._newest_setup, self._recipe = -1, Recipe()
        air = AirBudget(line.belt)
        self._ledgers = [Ledger(name, air) for name in line.cameras]
        self._origins, self._share = Origins(list(line.cameras)), ShareWatch()
        self._aftermath = Aftermath(settle_mm - line.upstream_mm)
        self._lanes = {name: ValveLanes(outlet) for name, outlet in line.outlets.items()}
        self._shots: list[Shot] = []
        self._uncounted: list[Graded] = []  # until their shots are on the way
        self._blind_mm = self._reported_mm = -math.inf
        self._running = set(range(len(line.cameras)))

    def prepare(self, bundle: Bundle) -> None:
        if isinstance(bundle, Setup):
            inspection = Inspection(bundle.recipe(), self.line.geometries, bundle.class_names)
            warm_grading(inspection.recipe)
            self._setups[bundle.number] = inspection, bundle
        else:
            self._origins.add_calibration(bundle)

    def receive(self, messages: Sequence[Message]) -> Iterator[Message]:
        for message in messages:
            if isinstance(message, Labelled):
                grader = self._grader_for(message.strip)
                self._take(message, grader)
                if self._shots:
                    yield self._verdicts()
                if self._uncounted:
                    self._count_all(grader)
            elif isinstance(message, ShotOutcome):
                self._note_outcome(message)
            elif isinstance(message, End):
                self._running.discard(message.camera)
                if not self._running:
                    yield from self._finish()
        if self._grader and self._grader.decided_mm - self._reported_mm >= self._report_every_mm:
            yield self._verdicts()

    def _grader_for(self, strip: Strip) -> Grader:
        if not self._grader:
            first_piece, inspection = self.context.restarts * PIECES_PER_START, self._use(strip.former_setup)
            self._grader = Grader(each_view(self.line.geometries), inspection, self._cutoffs, first_piece)
        if strip.setup > self._newest_setup:
            self._grader.change(max(strip.setup_from_mm, self._grader.complete_mm), self._use(strip.setup))
        self._origins.follow(strip)
        return self._grader

    def _use(self, number: int) -> Inspection:
        inspection, setup = self._setups[number]
        self._origins.add_setup(inspection, setup)
        self._newest_setup, self._recipe = number, inspection.recipe
        return inspection

    def _take(self, message: Labelled, grader: Grader) -> None:
        strip, camera, ledger = message.strip, message.strip.camera, self._ledgers[message.strip.camera]
        from_mm, to_mm = strip.edges_mm[0], strip.edges_mm[-1]
        if ledger.received_mm == -math.inf:
            # A piece that lies across the first line may have a defect on the part that was not seen.
            ledger.received_mm, self._blind_mm = from_mm, max(self._blind_mm, from_mm + self._cutoffs.first_look_mm)
        if from_mm > ledger.received_mm:
            self._lose(grader, camera, from_mm, Loss.INTERRUPTED)
        elif from_mm < to_mm <= ledger.received_mm:
            return  # given up already

        if strip.loss:
            self._lose(grader, camera, to_mm, strip.loss, strip.lines)
        elif not self._is_in_reach(to_mm):
            self._lose(grader, camera, to_mm, Loss.OVERLOAD, strip.lines)  # or else we might never catch up
        else:
            self.counts["lines"] += strip.lines
            edges_mm = np.array(strip.edges_mm)
            if from_mm < ledger.received_mm:
                np.maximum(edges_mm, ledger.received_mm, out=edges_mm)
            if bridged := ledger.resume(to_mm):
                self._tell_of(bridged)
                edges_mm[0] = bridged.from_mm
            for view in split_views(self.line.geometries, camera, edges_mm, np.frombuffer(message.runs, RUN)):
                self._aim(grader.add(*view), strip.frame_s)
        if len(self._ledgers) > 1:
            self._give_up_waiting(grader, to_mm - self._most_lag_mm)

    def _is_in_reach(self, along_mm: float) -> bool:
        return self.context.travel.at(self.context.clock()) - along_mm <= self._farthest_mm

    def _give_up_waiting(self, grader: Grader, passed_mm: float) -> None:
        """A silent camera must not make the others' lines pile up."""
        for camera, ledger in enumerate(self._ledgers):
            if ledger.received_mm == -math.inf and passed_mm > self._blind_mm:
                ledger.received_mm = self._blind_mm
            elif -math.inf < ledger.received_mm < passed_mm - self._cutoffs.first_look_mm:
                self._lose(grader, camera, passed_mm, Loss.INTERRUPTED)

    def _lose(self, grader: Grader, camera: int, to_mm: float, loss: Loss, lines: int | None = None) -> None:
        ledger, place, recipe = self._ledgers[camera], self.line.geometries[camera], self._recipe
        lines = round((to_mm - ledger.received_mm) / place.mm_per_line) if lines is None else lines
        self.counts.update({"lines": lines, "lines_lost": lines, f"lost/{loss}": lines})
        detail = f"{list(self.line.cameras)[camera]}: {loss}"
        if loss not in LASTING:
            self.raise_fault(Fault.LINES_LOST, detail, ALARM_S)
        if not (gap := ledger.lose(to_mm, lines, loss, recipe.smallest_defect_mm, self._is_in_reach(to_mm))):
            return

        if gap.handled == "ejected":
            cover = np.array([[place.across_mm, place.across_to_mm, gap.from_mm, gap.to_mm]], np.float64)
            middle = (gap.from_mm + gap.to_mm) / 2, (place.across_mm + place.across_to_mm) / 2
            outlet = recipe.recheck_outlet if place.views_deg else recipe.reject_outlet
            self._shots.append(Shot(None, outlet, *self._lanes[outlet].under(cover), *middle, gap.to_mm))
        else:
            self._blind_mm = max(self._blind_mm, gap.to_mm)
            if loss not in LASTING:
                self.raise_fault(Fault.OVERLOADED if loss == Loss.OVERLOAD else Fault.BELT_UNSEEN, detail, FAULT_S)
        for view, edges_mm, _ in split_views(self.line.geometries, camera, np.array([gap.from_mm, gap.to_mm]), NO_RUNS):
            self._aim(grader.add_gap(view, *edges_mm.tolist()))
        self._tell_of(gap)

    def _tell_of(self, gap: Gap) -> None:
        """A gap that goes on is one event for each report."""
        for earlier in self.events[-len(self._ledgers) :]:
            if isinstance(earlier, Gap) and earlier.to_mm == gap.from_mm:  # noqa: SIM102
                if (earlier.camera, earlier.cause, earlier.handled) == (gap.camera, gap.cause, gap.handled):
                    earlier.to_mm, earlier.lines = gap.to_mm, earlier.lines + gap.lines
                    return
        self.counts[f"gaps/{gap.handled}"] += 1
        self.events.append(gap)

    def _aim(self, looks: list[Graded], frame_s: float | None = None) -> None:
        self._uncounted += looks
        for graded in looks:
            if graded.cover is not None:
                outlet, piece = graded.verdict.outlet, graded.verdict.piece
                lanes, place = self._lanes[outlet].under(graded.cover), (piece.along_mm, piece.across_mm)
                self._shots.append(Shot(piece.id, outlet, *lanes, *place, graded.seen_mm, frame_s))

    def _count_all(self, grader: Grader) -> None:
        for graded in self._uncounted:
            if graded.cut:
                self.raise_fault(Fault.STREAK, f"{graded.verdict.piece.across_mm:.0f} mm across the belt", ALARM_S)
            if graded.ended:
                self._count(graded, grader)
        self._uncounted.clear()

    def _count(self, graded: Graded, grader: Grader) -> None:
        verdict, piece = graded.verdict, graded.verdict.piece
        self.counts["pieces"] += 1
        self.counts["ejected"] += verdict.verdict == "eject"
        self.counts[f"grade/{verdict.grade}"] += 1
        if verdict.limit:
            self.counts[f"limit/{verdict.limit}"] += 1
        judged = Judged(verdict, grader.lot.counted_by(piece))
        self._aftermath.add(judged)
        if verdict.verdict == "pass":
            self._count_outgoing(judged, 1)
        if not piece.in_gap and self._share.add(verdict.grade == REJECT, piece.across_mm):
            self.set_fault(Fault.EJECTED_SHARE, self._share.complaint(graded.inspection.recipe.ejected_share))
            self.gauges["tolerances"] = grader.lot.standing()
        self.events.append(VerdictGiven(**asdict(verdict), made_by=self._origins.of(graded)))

    def _count_outgoing(self, judged: Judged, pieces: int) -> None:
        self.counts["outgoing"] += pieces
        for name in judged.counted_by:
            self.counts[f"outgoing/{name}"] += pieces

    def _note_outcome(self, shot: ShotOutcome) -> None:
        surprises = [(judged, -1) for judged in self._aftermath.taken_along(shot)]
        self.counts["taken_along"] += len(surprises)
        if shot.outcome != FIRED:
            self.counts["escaped"] += 1
            self.events.append(Escape(shot.piece, shot.outlet, shot.along_mm, shot.outcome))
            if shot.outcome != VALVES_OFF and (target := self._aftermath.target_of(shot)):
                surprises.append((target, 1))
        for judged, pieces in surprises:
            assert self._grader
            self._count_outgoing(judged, pieces)
            self._grader.lot.correct(judged.verdict.piece.along_mm, judged.counted_by, pieces)

    def _verdicts(self) -> Verdicts:
        assert self._grader
        shots, self._shots = self._shots, []
        self._reported_mm = self._grader.decided_mm
        return Verdicts(shots, self._reported_mm, self._blind_mm, max(one.received_mm for one in self._ledgers))

    def _finish(self) -> Iterator[Message]:
        if self._grader:
            self._aim(self._grader.finish())
            self._count_all(self._grader)
            yield self._verdicts()
        self.finished = True
        yield End(0)
