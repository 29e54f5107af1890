"""Making a model keep up with the line, without changing its answers."""

from collections.abc import Iterator

import numpy as np
from msgspec.structs import replace

from inline.errors import InputError
from inline.models.forms import Form, Linear, TwoStage
from inline.models.model import Model
from inline.models.tables import tabulate
from inline.training.classifiers import predict
from inline.training.distillation import SIZES, Student, leads, students
from inline.training.examples import Mask, Material
from inline.training.folds import Indices
from inline.training.options import TrainingOptions
from inline.training.progress import SILENT, Progress
from inline.training.scores import Acceleration, Trade
from inline.training.speed import Stopwatch
from inline.vectors import Floats

MOST_PIXELS = 120_000
PASSED_ON_SHARES = (0.0, 0.0025, 0.005, 0.01, 0.02, 0.04, 0.08, 0.16, 0.32, 0.48, 0.64)
GOOD_ENOUGH = 0.9995  # agreement at which the search ends
NOT_WORTH_MORE = 0.999  # and at which no larger network is tried
SCREEN_SLIPS = 1e-4  # the share of pixels that a linear screen may get wrong without passing them on
MOST_SCREENED_ON = 0.35  # a screen that passes on more saves nothing
TABLE_HEADROOM = 1.1
IN_THE_LINE = 1.25  # times slower than by the stopwatch, whose lines stay in the cache


def accelerate(
    exact: Model,
    material: Material,
    options: TrainingOptions,
    progress: Progress = SILENT,
    by_heart: Mask | None = None,
) -> tuple[Model, Acceleration]:
    """The most faithful way that keeps up. If no faithful way does, the fastest of them.

    `by_heart` marks labelled pixels that the exact model gets right only by storing them. They are no loss of recall.
    """
    asked = options.lines_per_s or 0.0
    wanted = asked * IN_THE_LINE
    trial = _Trial(exact, material, options, by_heart)
    trial.add("exact", exact, trial.exact_answers)
    if trial.trades[0].lines_per_s < wanted and not isinstance(exact.form, Linear):
        if can_tabulate(exact) and options.table is not False:
            trial.add_table(as_table(exact, material))
        if not trial.good_enough(wanted):
            _distil(trial, wanted, options.seed, progress)
    faithful = [trade for trade in trial.trades if trade.faithful]
    quick = [trade for trade in faithful if trade.lines_per_s >= wanted]
    chosen = max(faithful, key=lambda trade: trade.lines_per_s)
    if quick:
        chosen = max(quick, key=lambda trade: min(trade.agreement, GOOD_ENOUGH))
    model = trial.models[trial.trades.index(chosen)]
    return model, Acceleration(asked, trial.stopwatch.samples, chosen, trial.trades, len(trial.exact_answers))


def can_tabulate(model: Model) -> bool:
    return model.bands == 3 and len(model.plan.sources) == 3


def is_eight_bit(material: Material) -> bool:
    """Whether every value is one of 256 levels from 0 to 1, so that a table is exact."""
    return all(
        scan.capture.dtype == np.uint8 and not scan.references.dark.any() and (scan.references.white == 255).all()
        for scan, _ in material.examples
    )


def as_table(model: Model, material: Material) -> Model:
    brightest = max(float(part.features.max(initial=1e-6)) for part in (material.labelled, material.unlabelled))
    if is_eight_bit(material):
        return tabulate(model)
    return tabulate(model, 255.0 if 200 < brightest <= 255 else TABLE_HEADROOM * brightest)


class _Trial:
    """Compares each cheaper model with the exact one, on captures or pieces that the cheaper ones never see."""

    def __init__(self, exact: Model, material: Material, options: TrainingOptions, by_heart: Mask | None) -> None:
        labelled, unlabelled = material.labelled, material.unlabelled
        self.exact, self.options = exact, options
        self.stopwatch = Stopwatch(material, options.samples, exact.preprocessing.bands)
        self.no_label = len(exact.class_names)
        given = np.where(material.in_seam, self.no_label, labelled.classes)
        truth = np.concatenate([given, np.full(len(unlabelled.classes), self.no_label)])
        assert labelled.reserved is not None
        assert unlabelled.reserved is not None
        held_out = np.concatenate([labelled.reserved, unlabelled.reserved])
        if held_out.all() or not labelled.reserved.any():
            raise InputError("there are too few labelled pixels to check an accelerated model on")
        rng = np.random.default_rng(options.seed)

        def spectra(chosen: Mask) -> Floats:
            return np.vstack([labelled.features[chosen[: len(given)]], unlabelled.features[chosen[len(given) :]]])

        taught = ~held_out & (rng.random(len(truth)) * len(truth) < MOST_PIXELS)
        no_loss = np.zeros(len(truth), bool)
        no_loss[: len(given)] = False if by_heart is None else by_heart
        self.no_loss = no_loss[held_out]
        self.spectra, self.truth = spectra(held_out), truth[held_out]
        self.taught, self.features = (
            exact.preprocessing.apply(part, exact.wavelengths_nm) for part in (spectra(taught), self.spectra)
        )
        self.exact_answers = predict(exact.form, self.features)
        self.trades: list[Trade] = []
        self.models: list[Model] = []

    def add_table(self, model: Model) -> None:
        self.add("look-up table", model, model.predict(self.spectra))

    def add(self, method: str, model: Model, answers: Indices) -> Trade:
        same, classes = answers == self.exact_answers, range(self.no_label)
        agreement = min(same.mean(), same[self.truth != self.no_label].mean())
        lost = (self.exact_answers == self.truth).astype(int) - (answers == self.truth)
        lost[self.no_loss] = 0
        losses = [lost[self.truth == kind].mean() if kind in self.truth else 0.0 for kind in classes]
        worst = int(np.argmax(losses))
        faithful = agreement >= self.options.least_agreement and losses[worst] <= self.options.most_recall_lost
        speed, name = self.stopwatch.speed(model).lines_per_s, model.class_names[worst]
        self.trades.append(Trade(method, speed, float(agreement), max(0.0, float(losses[worst])), name, bool(faithful)))
        self.models.append(model)
        return self.trades[-1]

    def good_enough(self, wanted: float, agreement: float = GOOD_ENOUGH) -> bool:
        return any(t.faithful and t.lines_per_s >= wanted and t.agreement >= agreement for t in self.trades)


def _distil(trial: _Trial, wanted: float, seed: int, progress: Progress) -> None:
    exact, screen, answers = trial.exact, None, predict(trial.exact.form, trial.taught)
    for done, student in enumerate(students(exact.form, trial.taught, answers, seed), 1):
        for method, form in _chains(student, screen, exact.form, trial.taught):
            trade = trial.add(method, replace(exact, form=form), predict(form, trial.features))
            if trade.faithful and (trade.lines_per_s < wanted or trade.agreement >= GOOD_ENOUGH):
                break  # passing more pixels on would only be slower
        if trial.good_enough(wanted, GOOD_ENOUGH if done == 1 else NOT_WORTH_MORE):
            return
        if done == 1:
            screen = _screen(student.form, exact.form, trial.taught, answers)
        progress.at(done / (len(SIZES) + 1))


def _chains(student: Student, screen: TwoStage | None, exact: Form, features: Floats) -> Iterator[tuple[str, Form]]:
    """The student alone, and then passing more and more of its doubtful pixels on to the exact model."""
    lead = leads(student.form, features)
    if screen:
        lead[leads(screen.first, features) >= screen.margin] = np.inf
    for share in PASSED_ON_SHARES:
        margin = float(np.quantile(lead, share, method="lower"))
        if not np.isfinite(margin):
            return
        form = TwoStage(student.form, exact, margin) if share else student.form
        method = f"{student.name}, {100 * share:g}% exact" if share else student.name
        yield (f"linear, {method}", replace(screen, second=form)) if screen else (method, form)


def _screen(line: Form, exact: Form, features: Floats, answers: Indices) -> TwoStage | None:
    """A linear stage that keeps the plain pixels away from the network, if most pixels are plain."""
    lead = leads(line, features)
    slips = np.sort(lead[predict(line, features) != answers])
    allowed = int(SCREEN_SLIPS * len(features))
    margin = float(slips[-1 - allowed]) if len(slips) > allowed else 0.0
    return TwoStage(line, exact, margin) if np.mean(lead < margin) <= MOST_SCREENED_ON else None
