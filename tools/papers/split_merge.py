"""Table 1 of the split-and-merge paper (Vietnam Journal of Computer Science 2, 2015), for three of its eight images."""

import sys
import time

from inline.segmentation.methods import segment
from tools.papers.experiments import on_photograph, photograph
from tools.papers.report import section

# Min size, threshold, regions after the split, regions at the end, seconds.
TABLE_1 = {"3096": (50, 20, 469, 11, 3.5), "42049": (20, 50, 1349, 34, 3), "118035": (10, 20, 702, 66, 3)}


def table_1(data):
    if not (data / "bsds-three").is_dir():
        sys.exit(f"The split-and-merge table needs the Berkeley images in {data / 'bsds-three'}; give --data")
    rows, automatic = [], []
    for name, (min_size, threshold, split, regions, seconds) in TABLE_1.items():
        ours, image = on_photograph(data, name, min_size=min_size, threshold=threshold), photograph(data, name)
        start = time.process_time()
        segment(image, "split-merge", min_size=min_size, threshold=threshold)
        taken = time.process_time() - start
        counts = (split, ours["split_regions"], regions, ours["regions"])
        rows.append([name, min_size, threshold, *counts, seconds, f"{taken:.3f}", f"{ours['rand']:.3f}"])
        chosen = on_photograph(data, name)
        automatic.append([name, chosen["min_size"], chosen["threshold"], chosen["regions"], f"{chosen['rand']:.3f}"])
    section(
        "Split and merge, table 1",
        ["image", "min size", "T", "split: paper", "ours", "merged: paper", "ours", "seconds: paper", "ours", "Rand"],
        rows,
        [
            """The split's counts differ because most of its regions are specks, which depend on what the paper leaves
            open: how L*a*b* is scaled and rounded, and whether corners connect. We use OpenCV's 8-bit L*a*b* and
            connect corners. Without corners the counts are about half as many again.""",
            """The merged counts are close when intensity is L*, as here. With grey for intensity, 42049 ends in 21.
            The rest of the difference comes from the specks, and the order in which they join their neighbours.""",
            "The paper's times are from another computer. It judged by eye, and gives no Rand index.",
            "Rand is the mean against the five human segmentations of the Berkeley data set (Arbelaez et al. 2011).",
        ],
    )
    section(
        "The same, with min size and T chosen automatically",
        ["image", "min size", "T", "regions", "Rand"],
        automatic,
        ["The paper left this as future work. These images were among those that our costs were set on."],
    )
