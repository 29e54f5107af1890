"""The few forms in which any fitted classifier runs. Each turns pixels' features into a score for every class."""

from __future__ import annotations

from functools import cached_property
from typing import Any, Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

from inline.labels import MOST_CLASSES
from inline.models import scores as kernels
from inline.models.machines import KERNELS, pairwise_votes
from inline.models.neighbours import Search, neighbours_votes
from inline.spectra.archive import require
from inline.spectra.features import Pixels
from inline.spectra.layers import Array, Layer, in_blocks
from inline.spectra.tiles import in_batches
from inline.vectors import Floats

MOST_NESTING = 8
MOST_DEGREE = 10


class _Form(msgspec.Struct, frozen=True, eq=False, dict=True, tag_field="form", tag=str.lower):
    @property
    def shape(self) -> tuple[int, int]:
        """(classes, features)"""
        raise NotImplementedError

    @property
    def parts(self) -> tuple[Form, ...]:
        return ()

    @property
    def gives_shares(self) -> bool:
        """Whether scores sum to one. Otherwise they are logarithms of shares, give or take a constant."""
        return False

    @cached_property
    def nesting(self) -> int:
        return 1 + max((part.nesting for part in self.parts), default=0)

    @cached_property
    def widest(self) -> int:
        """The most rows that a tile has at any step."""
        return max(*self.shape, *(part.widest for part in self.parts))

    def scores(self, pixels: Pixels) -> Floats:
        """Tiles × classes (and maybe spare rows) × lanes. The highest wins, and the first in a tie."""
        raise NotImplementedError

    def shares(self, pixels: Pixels) -> Floats:
        """Tiles × classes × lanes, summing to one."""
        scores, classes = self.scores(pixels), self.shape[0]
        return scores[:, :classes] if self.gives_shares else kernels.softmax(scores, classes)


class Linear(_Form, frozen=True):
    """Scores are measured from the last class's, which saves working that one out."""

    weights: Array  # classes × features
    bias: Array

    def __post_init__(self) -> None:
        require(Layer(self.weights, self.bias), "no layer")

    @cached_property
    def layer(self) -> Layer:
        return Layer(self.weights - self.weights[-1:], self.bias - self.bias[-1:])

    @property
    def shape(self) -> tuple[int, int]:
        return self.layer.outputs, self.layer.inputs

    def scores(self, pixels: Pixels) -> Floats:
        return pixels.through(self.layer)


class Quadratic(_Form, frozen=True):
    """score = bias − ‖whitening · (x − mean)‖² / 2"""

    means: Array  # classes × features
    whitening: Array  # classes × rank × features
    bias: Array

    def __post_init__(self) -> None:
        require(self.whitening.ndim == 3 and self.whitening.size, "whitening is not a matrix for each class")
        require(self.means.shape == self.shape and self.bias.shape == self.shape[:1], "means or bias do not fit")

    @property
    def shape(self) -> tuple[int, int]:
        return self.whitening.shape[0], self.whitening.shape[2]

    @cached_property
    def widest(self) -> int:
        return max(self.layer.outputs, self.layer.inputs)

    @cached_property
    def layer(self) -> Layer:
        offsets = np.einsum("crf,cf->cr", self.whitening, self.means, dtype=np.float64)
        return Layer(self.whitening.reshape(-1, self.shape[1]), -offsets.ravel())

    def scores(self, pixels: Pixels) -> Floats:
        return kernels.gaussian_scores(pixels.through(self.layer), self.whitening.shape[1], _floats(self.bias))


class Network(_Form, frozen=True):
    """In a cascade-forward network, a layer's inputs are the features and then all the hidden layers before it."""

    layers: tuple[Layer, ...]
    activation: Literal["identity", "relu", "logistic", "tanh"] = "relu"
    cascade: bool = False

    def __post_init__(self) -> None:
        require(self.layers and self.activation in kernels.ACTIVATIONS, "no layers, or an unknown activation")
        for before, layer in zip(self.layers, self.layers[1:], strict=False):
            require(layer.inputs == before.outputs + self.cascade * before.inputs, "the layers do not join up")

    @property
    def shape(self) -> tuple[int, int]:
        return self.layers[-1].outputs, self.layers[0].inputs

    @cached_property
    def widest(self) -> int:
        return max(self.shape[1], *(layer.outputs for layer in self.chain))

    @cached_property
    def chain(self) -> tuple[Layer, ...]:
        """Layers that each need only the one before: a cascade carries its later layers' partial sums along."""
        if not self.cascade:
            return self.layers
        chain, start = [], 0
        for depth, layer in enumerate(self.layers):
            weights = np.vstack([later.weights[:, start : layer.inputs] for later in self.layers[depth:]])
            if depth:
                chain.append(Layer(np.hstack([weights, np.eye(len(weights))]), np.zeros(len(weights))))
            else:
                chain.append(Layer(weights, np.concatenate([later.bias for later in self.layers])))
            start = layer.inputs
        return tuple(chain)

    def scores(self, pixels: Pixels) -> Floats:
        units = pixels.through(self.chain[0])
        for hidden, following in zip(self.layers, self.chain[1:], strict=False):
            kernels.activate(units, hidden.outputs, kernels.ACTIVATIONS.index(self.activation))
            units = following(units)
        return units


class Prototypes(_Form, frozen=True):
    """The nearest points vote: k nearest neighbours, or with one neighbour a learnt vector quantiser."""

    points: Array  # points × features
    classes: Array
    neighbours: int = 1

    def __post_init__(self) -> None:
        require(self.points.ndim == 2 and self.points.size, "points are not a matrix")
        require(self.classes.shape == self.points.shape[:1], "points and their classes differ in number")
        require(0 <= self.classes.min() <= self.classes.max() < MOST_CLASSES, "a point's class is out of range")
        require(0 < self.neighbours <= len(self.points), "there are more neighbours than points, or none")

    @cached_property
    def shape(self) -> tuple[int, int]:
        return int(self.classes.max()) + 1, self.points.shape[1]

    @property
    def gives_shares(self) -> bool:
        return True

    @cached_property
    def arguments(self) -> tuple[Any, ...]:
        neighbours = int(self.neighbours)
        return *Search.of(self.points, neighbours), self.classes.astype(np.uint8), neighbours, self.shape[0]

    def scores(self, pixels: Pixels) -> Floats:
        return neighbours_votes(pixels.features(), *self.arguments)


class KernelMachine(_Form, frozen=True):
    """Support vector machines for each pair of classes, laid out as libsvm does. A positive sum favours the first.

    The kernels are exp(−gamma ‖a − b‖²), exp(−gamma ‖a − b‖) and (gamma a·b + offset)^degree.
    """

    vectors: Array  # vectors × features, class by class
    counts: Array  # of each class's vectors
    coefficients: Array  # other classes × vectors
    intercepts: Array  # pairs: (0, 1), (0, 2) ... (1, 2) ...
    kernel: Literal["gaussian", "exponential", "polynomial"] = "gaussian"
    gamma: float = 1.0
    degree: int = 3
    offset: float = 0.0

    def __post_init__(self) -> None:
        require(self.vectors.ndim == 2 and self.vectors.size, "vectors are not a matrix")
        require(self.counts.ndim == 1 and self.counts.dtype.kind in "iu", "counts are not whole numbers")
        classes, counts = len(self.counts), self.counts.tolist()
        require(classes > 1 and min(counts) >= 0 and sum(counts) == len(self.vectors), "counts do not add up")
        require(self.coefficients.shape == (classes - 1, len(self.vectors)), "coefficients do not fit")
        require(self.intercepts.shape == (classes * (classes - 1) // 2,), "intercepts do not fit")
        require(self.kernel in KERNELS and 0 < self.degree <= MOST_DEGREE, "an unknown kernel or degree")

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.counts), self.vectors.shape[1]

    @property
    def gives_shares(self) -> bool:
        return True

    @cached_property
    def arguments(self) -> tuple[Any, ...]:
        centre, vectors = _floats(self.vectors.mean(axis=0)), self.vectors.astype(np.float64)
        if self.kernel == "polynomial":
            blocks = Layer(self.gamma * vectors, self.gamma * vectors @ centre + self.offset).blocks
        else:
            blocks = Layer(-2 * (vectors - centre), np.square(vectors - centre).sum(axis=1)).blocks
        starts = np.concatenate([[0], np.cumsum(self.counts)]).astype(np.int64)
        settings = KERNELS.index(self.kernel), float(self.gamma) * kernels.LOG2_E, int(self.degree)
        return centre, blocks, starts, in_blocks(self.coefficients), _floats(self.intercepts), *settings

    def scores(self, pixels: Pixels) -> Floats:
        return pairwise_votes(pixels.features(), *self.arguments)


class Table(_Form, frozen=True):
    """The class of every colour. The levels along each edge of the cube run evenly from 0 to `top`."""

    classes: Array
    class_count: int
    top: float = 1.0

    def __post_init__(self) -> None:
        cube = self.classes.ndim == 3 and len(set(self.classes.shape)) == 1 and 2 <= len(self.classes) <= 256
        require(cube and self.classes.dtype == np.uint8 and self.classes.flags.c_contiguous, "not a cube of bytes")
        require(self.classes.max() < self.class_count and self.top > 0, "a table's class or top is out of range")

    @property
    def shape(self) -> tuple[int, int]:
        return self.class_count, 3

    @property
    def gives_shares(self) -> bool:
        return True

    def scores(self, pixels: Pixels) -> Floats:
        return kernels.look_up(pixels.features(), self.classes, float(self.top), self.class_count)


class Projected(_Form, frozen=True):
    """A form that sees a linear function of the features: fewer of them, or each rescaled."""

    layer: Layer
    inner: Form

    def __post_init__(self) -> None:
        require(self.layer.outputs == self.inner.shape[1], "a projection does not fit its form")
        require(self.nesting <= MOST_NESTING, "forms are nested too deeply")

    @property
    def shape(self) -> tuple[int, int]:
        return self.inner.shape[0], self.layer.inputs

    @property
    def parts(self) -> tuple[Form, ...]:
        return (self.inner,)

    @property
    def gives_shares(self) -> bool:
        return self.inner.gives_shares

    def scores(self, pixels: Pixels) -> Floats:
        return self.inner.scores(Pixels(pixels.through(self.layer)))


class Ensemble(_Form, frozen=True):
    """Members vote, or their shares are averaged, or a layer combines all their shares, member by member."""

    members: tuple[Form, ...]
    rule: Literal["vote", "average", "combine"] = "vote"
    combiner: Layer | None = None

    def __post_init__(self) -> None:
        require(len({member.shape for member in self.members}) == 1, "an ensemble's members differ in shape")
        wanted = (self.shape[0], self.shape[0] * len(self.members)) if self.rule == "combine" else None
        require((self.combiner and self.combiner.weights.shape) == wanted, "the combiner does not fit the rule")
        require(self.nesting <= MOST_NESTING, "forms are nested too deeply")

    @property
    def shape(self) -> tuple[int, int]:
        return self.members[0].shape

    @property
    def parts(self) -> tuple[Form, ...]:
        return self.members

    @property
    def gives_shares(self) -> bool:
        return self.combiner is None

    def scores(self, pixels: Pixels) -> Floats:
        pixels = Pixels(pixels.features())
        if self.rule == "vote":
            opinions = [kernels.votes_of(member.scores(pixels), self.shape[0]) for member in self.members]
        else:
            opinions = [member.shares(pixels) for member in self.members]
        if self.combiner is not None:
            return self.combiner(np.concatenate(opinions, axis=1))
        return sum(opinions[1:], opinions[0]) / np.float32(len(opinions))


class TwoStage(_Form, frozen=True):
    """A cheap form decides, except where its best class leads by less than the margin. There the second does."""

    first: Form
    second: Form
    margin: float

    def __post_init__(self) -> None:
        require(self.first.shape == self.second.shape, "the two stages differ in shape")
        require(0 <= self.margin < np.inf, "the margin is negative or infinite")
        require(self.nesting <= MOST_NESTING, "forms are nested too deeply")

    @property
    def shape(self) -> tuple[int, int]:
        return self.first.shape

    @property
    def parts(self) -> tuple[Form, ...]:
        return self.first, self.second

    @property
    def gives_shares(self) -> bool:
        return self.first.gives_shares and self.second.gives_shares

    def scores(self, pixels: Pixels) -> Floats:
        scores = self.first.scores(pixels)
        places, tiles = kernels.doubtful(scores, self.shape[0], float(self.margin), pixels.tiles)
        kernels.put_back(self.second.scores(Pixels(tiles, pixels.plan)), places, self.shape[0], scores)
        return scores


Form = Linear | Quadratic | Network | Prototypes | KernelMachine | Table | Projected | Ensemble | TwoStage


def scores_of(form: Form, features: NDArray[Any]) -> Floats:
    """Pixels × features to pixels × classes."""
    return in_batches(features, form.shape[1], lambda tiles: form.scores(Pixels(tiles))[:, : form.shape[0]])


def shares_of(form: Form, features: NDArray[Any]) -> Floats:
    """What an ensemble averages or combines, pixels × classes."""
    return in_batches(features, form.shape[1], lambda tiles: form.shares(Pixels(tiles)))


def _floats(values: Array) -> Floats:
    return np.array(values, np.float32)
