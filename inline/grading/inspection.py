"""A recipe bound to the cameras and their models' classes: turns a piece's patches into what the recipe judges."""

from collections.abc import Sequence

import numpy as np

from inline.errors import InputError
from inline.grading.geometry import Geometry
from inline.grading.measuring import GAUGE, Shape, measure, outline
from inline.grading.pieces import Records
from inline.grading.recipe import Range, Recipe
from inline.grading.verdicts import FOREIGN, RIM, Piece, Spots
from inline.grading.views import each_view, for_each_view
from inline.grading.whole_fruit import FruitGauge
from inline.labels import BELT, GLARE, RESERVED_NAMES


class Inspection:
    def __init__(self, recipe: Recipe, cameras: Sequence[Geometry], class_names: Sequence[Sequence[str]]):
        self.recipe = recipe
        cameras, class_names = each_view(cameras), for_each_view(cameras, class_names)
        self._names = [(RIM, *RESERVED_NAMES[1:], *names) for names in class_names]
        self._check_classes({name for classes in recipe.class_groups for name in classes})

        self._group_classes = list(dict.fromkeys([FOREIGN, *recipe.class_groups]))
        self._groups = np.zeros((len(cameras), len(self._group_classes), max(map(len, self._names))), np.bool_)
        for camera, names in enumerate(self._names):
            for group, classes in enumerate(self._group_classes):
                self._groups[camera, group, : len(names)] = [name in classes for name in names]
        self.defect_codes = np.any(self._groups, axis=1)  # by camera and code

        self._gauges = np.zeros(len(cameras), GAUGE)
        for camera, (place, taught) in enumerate(zip(cameras, class_names, strict=True)):
            reach = (recipe.clean_up_mm / 2 // size_mm for size_mm in (place.mm_per_line, place.mm_per_pixel))
            self._gauges[camera] = place.across_mm, place.mm_per_pixel, recipe.rim_pixels if taught else 0, *reach

        self._fruit = None
        if cameras[0].views_deg:
            self._fruit = FruitGauge(recipe.whole_fruit, cameras, self._names, self._group_classes)
        _check_kind(recipe, takes_views=self._fruit is not None)

    def _check_classes(self, named: set[str]) -> None:
        known = dict.fromkeys(name for names in self._names for name in names[1:])
        if missing := sorted(named - known.keys()):
            raise InputError(
                f"the recipe has limits on {', '.join(map(repr, missing))}, which no model knows. "
                f"The classes are {', '.join(map(repr, known))}."
            )

    def shape(self, patches: Records) -> Shape:
        return Shape(*outline(patches, self._gauges))

    def piece(self, number: int, patches: Records, shape: Shape, former: bool) -> Piece:
        if self._fruit:
            return self._fruit.piece(number, patches, former)
        sizes = shape.area_mm2, shape.length_mm, shape.width_mm, shape.angle_deg
        return Piece(number, shape.along_mm, shape.across_mm, *sizes, *self.contents(patches, former))

    def contents(self, patches: Records, former: bool) -> tuple[dict[str, float], list[Spots], float]:
        """A flat piece's areas by class, its spots and its readable share. Of several cameras, the worst counts."""
        areas, spots = measure(patches, self._gauges, self._groups, former)
        classes_mm2: dict[str, float] = {}
        readable_shares = []
        for names, by_code in zip(self._names, areas.tolist(), strict=True):
            for name, area in zip(names, by_code, strict=False):
                if area > classes_mm2.get(name, 0):
                    classes_mm2[name] = area
            if inner_mm2 := sum(by_code[BELT + 1 :]):
                readable_shares.append(round(1 - by_code[GLARE] / inner_mm2, 3))
        readable_share = min(readable_shares, default=0.0)  # a piece that is all rim shows nothing of itself

        groups = zip(self._group_classes, spots.tolist(), strict=True)
        found = [Spots(classes, *sizes) for classes, sizes in groups if sizes[0]]
        return classes_mm2, found, readable_share


def _check_kind(recipe: Recipe, takes_views: bool) -> None:
    if takes_views and recipe.piece_width_mm:
        raise InputError("piece_width_mm takes flat pieces apart, and these cameras take views of whole fruit")
    for_fruit = "whole_fruit" in recipe.model_fields_set or any(one.irregularity != Range() for one in recipe.grades)
    if for_fruit and not takes_views:
        raise InputError(
            "the recipe is for whole fruit, so it needs views: views_deg in a line file's cameras, or `sort --views`"
        )
