"""The table of classifiers: how each is fitted, its parameters, and the values that validation tries."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal, NamedTuple

import msgspec
import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from inline.errors import InputError
from inline.files.settings import did_you_mean
from inline.models.forms import Ensemble, Form, Linear, scores_of, shares_of
from inline.spectra.layers import Layer
from inline.training import fitters
from inline.training.fitters import Parameters
from inline.training.folds import Indices
from inline.training.lessons import Lesson
from inline.training.scaling import Scale, behind, scaling, through
from inline.vectors import Floats

Positive = Annotated[float, Meta(gt=0, le=1e12)]
Share = Annotated[float, Meta(ge=0, le=1)]
Count = Annotated[int, Meta(ge=1, le=1000)]
Hidden = Annotated[str, Meta(pattern=r"^[1-9]\d{0,2}(x[1-9]\d{0,2}){0,3}$")]

THESIS_PER_CLASS = 500
SECOND_LOOKS, MOST_LOOKED_AT = 2, 120_000
MISTAKES_ONE_IN = 5  # a look adds at most one pixel for this many
USUAL_ENSEMBLE = "lda+knn+mlp"


class Parameter(NamedTuple):
    kind: Any
    tried: tuple[Any, ...] = ()  # the first is kept unless another does better
    applies: Callable[[Parameters], bool] = lambda _: True


class Classifier(NamedTuple):
    fit: Callable[[Floats, Indices, Parameters, int], Form]
    parameters: dict[str, Parameter]
    per_class: int | None = None  # the most pixels that it takes; None is all, and so the labels' own priors
    starts: tuple[Parameters, ...] = ()  # values that only do well together, and are tried with each scale


def _kernel_is(*kernels: str) -> Callable[[Parameters], bool]:
    return lambda given: given["kernel"] in kernels


_DISTANCE_SCALE = Parameter(Scale, ("none", "standard", "noise", "discriminant"))
_WEIGHT_SCALE = Parameter(Scale, ("whiten", "standard"))
_NETWORK_SCALE = Parameter(Scale, ("standard", "discriminant"))

CLASSIFIERS = {
    "lda": Classifier(fitters.lda, {"shrinkage": Parameter(Share, (0.0,))}),
    "qda": Classifier(fitters.qda, {"pooling": Parameter(Share, (0.1, 0.001, 0.5, 0.9))}),
    "logistic": Classifier(
        fitters.logistic, {"scale": Parameter(Scale, ("whiten",)), "C": Parameter(Positive, (1.0, 0.03, 30.0))}
    ),
    "perceptron": Classifier(fitters.perceptron, {"scale": _WEIGHT_SCALE, "epochs": Parameter(Count, (10,))}),
    "knn": Classifier(fitters.knn, {"scale": _DISTANCE_SCALE, "k": Parameter(Count, (3, 1, 7, 25))}, THESIS_PER_CLASS),
    "svc": Classifier(
        fitters.svc,
        {
            "scale": _DISTANCE_SCALE,
            "C": Parameter(Positive, (2.0, 20.0, 200.0)),
            "width": Parameter(Positive, (1.0, 0.3, 3.0), lambda given: not {"p", "gamma"} & set(given)),
            "kernel": Parameter(Literal["exponential", "gaussian", "polynomial"], ("exponential", "gaussian")),
            "p": Parameter(Positive, (), _kernel_is("exponential")),
            "gamma": Parameter(Positive, (), _kernel_is("gaussian", "polynomial")),
            "degree": Parameter(Annotated[int, Meta(ge=1, le=10)], (3, 2), _kernel_is("polynomial")),
        },
        THESIS_PER_CLASS,
        ({"kernel": "exponential", "C": 200.0}, {"kernel": "gaussian", "C": 200.0}),
    ),
    "mlp": Classifier(
        fitters.mlp,
        {
            "scale": _NETWORK_SCALE,
            "hidden": Parameter(Hidden, ("32", "5", "64x32")),
            "activation": Parameter(Literal["relu", "logistic", "tanh"], ("relu",)),
            "alpha": Parameter(Share, (0.01,)),
        },
        10_000,
    ),
    "cascade": Classifier(
        fitters.cascade,
        {"scale": _NETWORK_SCALE, "hidden": Parameter(Hidden, ("16x16", "5")), "alpha": Parameter(Share, (1e-4, 3e-3))},
        10_000,
    ),
    "lvq": Classifier(fitters.lvq, {"scale": _DISTANCE_SCALE, "prototypes": Parameter(Count, (4, 1, 16))}, 1000),
}
_RULES = ("average", "vote", "linear", "perceptron")
RULE = Parameter(Literal["average", "vote", "linear", "perceptron"], _RULES)


@dataclass(frozen=True)
class Design:
    """A classifier or an ensemble, with the parameters that are settled so far."""

    name: str
    parameters: Parameters
    members: tuple["Design", ...] = ()
    per_class: int | None = None
    second_looks: int = 0

    @property
    def table(self) -> dict[str, Parameter]:
        return {"rule": RULE} if self.members else CLASSIFIERS[self.name].parameters

    def starts(self) -> list["Design"]:
        """Where a search for the open parameters may begin."""
        starts = () if self.members else CLASSIFIERS[self.name].starts
        values = (
            {"scale": scale, **start, **self.parameters} for start in starts for scale in self.table["scale"].tried
        )
        return [replace(self, parameters=parameters) for parameters in values]

    def settled(self) -> dict[str, Any]:
        """Every parameter that applies: its own value, or else the usual one."""
        values = {key: entry.tried[0] for key, entry in self.table.items() if entry.tried} | dict(self.parameters)
        return {key: value for key, value in values.items() if self.table[key].applies(values)}

    def described(self) -> dict[str, Any]:
        """As `design_for` takes them."""
        own = {f"{member.name}.{key}": value for member in self.members for key, value in member.settled().items()}
        return self.settled() | own

    def fit(self, lesson: Lesson, seed: int) -> Form:
        key = self.name, tuple(self.described().items()), self.per_class, seed
        if key not in lesson.fitted:
            lesson.fitted[key] = self._fit_ensemble(lesson, seed) if self.members else self._fit_alone(lesson, seed)
        form: Form = lesson.fitted[key]
        return form

    def remembers(self, lesson: Lesson, seed: int) -> NDArray[np.bool_]:
        """The pixels that the fitted form may store, and so get right by heart."""
        stored = np.zeros(len(lesson.classes), bool)
        for design in self.members or (self,):
            if design.name in ("knn", "svc"):
                stored[lesson.rows(design.per_class, seed)] = True
        return stored

    def _fit_alone(self, lesson: Lesson, seed: int) -> Form:
        """A small sample has few of the pixels that lie near a boundary, so a second look adds those that go wrong."""
        form, rng = self._fit_all(lesson.at_most(self.per_class, seed), seed), np.random.default_rng(seed)
        rows = lesson.rows(self.per_class, seed) if self.second_looks else np.arange(len(lesson.classes))
        for _ in range(self.second_looks):
            unseen = np.ones(len(lesson.classes), bool) if lesson.reserved is None else ~lesson.reserved
            unseen[rows] = False
            others = rng.permutation(np.flatnonzero(unseen))[:MOST_LOOKED_AT]
            wrong = others[predict(form, lesson.features[others]) != lesson.classes[others]]
            if not len(wrong):
                break
            rows = np.concatenate([rows, wrong[: len(rows) // MISTAKES_ONE_IN]])
            form = self._fit_all(lesson.take(rows), seed)
        return form

    def _fit_all(self, lesson: Lesson, seed: int) -> Form:
        parameters, fit = self.settled(), CLASSIFIERS[self.name].fit
        layer = scaling(parameters.get("scale", "none"), lesson.features, lesson.classes)
        return behind(layer, fit(through(layer, lesson.features), lesson.classes, parameters, seed))

    def _fit_ensemble(self, lesson: Lesson, seed: int) -> Form:
        forms, rule = tuple(member.fit(lesson, seed) for member in self.members), self.settled()["rule"]
        if rule in ("average", "vote"):
            return Ensemble(forms, rule)
        if "opinions" not in lesson.fitted:
            lesson.fitted["opinions"] = self._held_out_shares(lesson, forms, seed)
        fit = fitters.logistic if rule == "linear" else fitters.perceptron
        combiner = fit(lesson.fitted["opinions"], lesson.classes, {"C": 1.0, "epochs": 10}, seed)
        assert isinstance(combiner, Linear)
        return Ensemble(forms, "combine", Layer(combiner.weights, combiner.bias))

    def _held_out_shares(self, lesson: Lesson, forms: tuple[Form, ...], seed: int) -> Floats:
        """A combiner must learn from what members say of pixels that they have not seen."""
        shares = np.hstack([shares_of(form, lesson.features) for form in forms])
        for taught, tested in lesson.folds(2, seed).splits():
            half = lesson.take(taught)
            if np.count_nonzero(half.sizes) == len(lesson.sizes):
                forms = tuple(member.fit(half, seed) for member in self.members)
                shares[tested] = np.hstack([shares_of(form, lesson.features[tested]) for form in forms])
        return shares


def design_for(classifier: str, parameters: Parameters, per_class: int | None, class_count: int) -> Design:
    """Checks what a user asked for. In an ensemble, `knn.k` is a member's parameter."""
    names = [name.strip() for name in (USUAL_ENSEMBLE if classifier == "ensemble" else classifier).lower().split("+")]
    for name in names:
        if name not in CLASSIFIERS:
            choices = [*CLASSIFIERS, "ensemble"]
            advice = did_you_mean(name, choices) or f"; choose from {', '.join(choices)}, or join some with +"
            raise InputError(f"there is no classifier {name}{advice}")
    if len(set(names)) < len(names):
        raise InputError(f"the ensemble {classifier} has a member twice")
    if len(names) == 1:
        usual, looks = CLASSIFIERS[names[0]].per_class, 0
        if names[0] == "svc" and not per_class:
            usual, looks = min(THESIS_PER_CLASS, fitters.MOST_EXPONENTIAL_ROWS // 2 // class_count), SECOND_LOOKS
        return _with_given(Design(names[0], {}, (), per_class or usual, looks), parameters)
    shared, members = dict(parameters), []
    for name in names:
        own = {key.removeprefix(f"{name}."): shared.pop(key) for key in parameters if key.startswith(f"{name}.")}
        members.append(design_for(name, own, per_class, class_count))
    return _with_given(Design("+".join(names), {}, tuple(members)), shared)


def _with_given(design: Design, parameters: Parameters) -> Design:
    keys, given = {key.lower(): key for key in design.table}, {}
    for typed, value in parameters.items():
        key = keys.get(typed.lower())
        if key is None:
            members = f", and its members', such as {design.members[-1].name}.scale" if design.members else ""
            raise InputError(f"{design.name} has no parameter {typed}; it has {', '.join(design.table)}{members}")
        try:
            given[key] = msgspec.convert(str(value), design.table[key].kind, strict=False)
        except msgspec.ValidationError as error:
            examples = ", ".join(map(str, design.table[key].tried or (0.5,)))
            raise InputError(f"{design.name}'s {key} cannot be {value} ({error}); try {examples}") from error
    for key, kernel in (("p", "exponential"), ("degree", "polynomial"), ("gamma", "gaussian")):
        if key in given:
            given.setdefault("kernel", kernel)
    checked = replace(design, parameters=given)
    if idle := set(given) - set(checked.settled()):
        raise InputError(f"{design.name}'s {idle.pop()} has no effect with the other parameters given")
    return checked


def predict(form: Form, features: Floats) -> Indices:
    return np.asarray(scores_of(form, features).argmax(axis=1))
