"""A region adjacency graph, and the two ways in which split-and-merge joins its regions."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from inline.vectors import kernel, step

Numbers = NDArray[np.intp]
Sums = NDArray[np.float64]


@dataclass(frozen=True)
class RegionGraph:
    sizes: Sums  # pixels in each region
    totals: Sums  # their summed intensity
    firsts: Numbers  # the regions at the two ends of each edge
    seconds: Numbers
    borders: Sums  # each edge's length, in pixel sides
    of_original: Numbers  # the region that each of the picture's first regions is now part of

    @classmethod
    def of(cls, regions: NDArray[np.int32], count: int, intensity: NDArray[np.uint8]) -> Self:
        """`regions` numbers the pixels from 1 to `count`, with 0 for belt."""
        sizes, totals, pairs = _survey(regions, count, intensity)
        pairs, borders = np.unique(pairs, return_counts=True)
        return cls(sizes, totals, pairs // count, pairs % count, borders.astype(np.float64), np.arange(count))

    @property
    def means(self) -> Sums:
        return self.totals / self.sizes

    def without_small(self, min_size: int) -> Self:
        """Each region under `min_size` joins its largest neighbour, until none is left that has one."""
        return self._joined(_absorb_small(self.sizes.copy(), self.firsts, self.seconds, min_size))

    def merged(self, threshold: float) -> Self:
        """Takes the edges in Kruskal's order, and joins regions whose means, by then, differ by under `threshold`."""
        means = self.means
        order = np.abs(means[self.firsts] - means[self.seconds]).argsort(kind="stable")
        firsts, seconds = self.firsts[order], self.seconds[order]
        return self._joined(_merge_alike(self.sizes.copy(), self.totals.copy(), firsts, seconds, float(threshold)))

    def pieces(self) -> Numbers:
        """For each region, a number that it shares with all the regions that it is connected to."""
        return _merge_alike(self.sizes.copy(), self.totals.copy(), self.firsts, self.seconds, np.inf)

    def _joined(self, groups: Numbers) -> Self:
        firsts, seconds = groups[self.firsts], groups[self.seconds]
        apart = firsts != seconds
        sizes, totals = (np.bincount(groups, values).astype(np.float64) for values in (self.sizes, self.totals))
        return type(self)(sizes, totals, firsts[apart], seconds[apart], self.borders[apart], groups[self.of_original])


@kernel
def _survey(regions: NDArray[np.int32], count: int, intensity: NDArray[np.uint8]) -> tuple[Sums, Sums, Numbers]:
    """Each region's size and summed intensity, and a code for the pair of regions at each side of a border pixel."""
    lines, samples = regions.shape
    sizes, totals = np.zeros(count), np.zeros(count)
    pairs, found = np.empty(2 * lines * samples, np.intp), 0
    for line in range(lines):
        size = total = 0
        for sample in range(samples):
            here = regions[line, sample]
            if here == 0:
                continue
            right = regions[line, sample + 1] if sample + 1 < samples else 0
            below = regions[line + 1, sample] if line + 1 < lines else 0
            size += 1
            total += intensity[line, sample]
            if right != here:
                sizes[here - 1] += size
                totals[here - 1] += total
                size = total = 0
            for other in (right, below):
                if other != here and other != 0:
                    pairs[found] = (min(here, other) - 1) * count + max(here, other) - 1
                    found += 1
    return sizes, totals, pairs[:found]


@step
def _root(parents: Numbers, region: int) -> int:
    while parents[region] != region:
        parents[region] = parents[parents[region]]
        region = parents[region]
    return region


@step
def _numbered(parents: Numbers) -> Numbers:
    """Each region's group, counted from 0."""
    groups, count = np.empty_like(parents), 0
    for region in range(len(parents)):
        if parents[region] == region:
            groups[region] = count
            count += 1
    for region in range(len(parents)):
        groups[region] = groups[_root(parents, region)]
    return groups


@kernel
def _absorb_small(sizes: Sums, firsts: Numbers, seconds: Numbers, min_size: int) -> Numbers:
    parents, largest_neighbours = np.arange(len(sizes)), np.arange(len(sizes))
    joining = True
    while joining:
        for edge in range(len(firsts)):
            first, second = _root(parents, firsts[edge]), _root(parents, seconds[edge])
            if first != second:
                for region, neighbour in ((first, second), (second, first)):
                    known = largest_neighbours[region]
                    if known == region or sizes[neighbour] > sizes[known]:
                        largest_neighbours[region] = neighbour
        joining = False
        for region in range(len(sizes)):
            host = _root(parents, largest_neighbours[region])
            largest_neighbours[region] = region
            if parents[region] == region != host and sizes[region] < min_size:
                parents[region] = host
                sizes[host] += sizes[region]
                joining = True
    return _numbered(parents)


@kernel
def _merge_alike(sizes: Sums, totals: Sums, firsts: Numbers, seconds: Numbers, threshold: float) -> Numbers:
    parents = np.arange(len(sizes))
    for edge in range(len(firsts)):
        first, second = _root(parents, firsts[edge]), _root(parents, seconds[edge])
        if first != second and abs(totals[first] / sizes[first] - totals[second] / sizes[second]) < threshold:
            parents[second] = first
            sizes[first] += sizes[second]
            totals[first] += totals[second]
    return _numbered(parents)
