"""What the thesis shows only in pictures, on images made like its own."""

import numpy as np

from tools.papers.experiments import finds_greening, finds_hearts, on_sweets
from tools.papers.report import section, spread


def sweets(seeds):
    methods = {"fcm": {}, "fcm-majority": {}, "sg-fcm": {"shape": "circles"}}
    section(
        "Figure 3.8: glare on sweets",
        ["method", "glare left on round sweets", "pixels changed on oblong ones"],
        (
            [name, *map(spread, np.transpose([on_sweets(name, seed, **options) for seed in seeds]))]
            for name, options in methods.items()
        ),
        [
            """As in the paper, only the circle model clears the glare. It guides no pixel of an oblong sweet; one may
            still change, because the centres move a little."""
        ],
    )


def small_classes(seeds):
    hearts = {
        **{f"csi-fcm, {classes} classes": ("csi-fcm", {"classes": classes}) for classes in (5, 8, 12)},
        "femos, thesis": ("femos", {"rule": "thesis"}),
        "femos, thesis, Mahalanobis": ("femos", {"rule": "thesis", "criterion": "mahalanobis"}),
        "femos": ("femos", {}),
    }
    greening = np.sum(
        [
            finds_greening(seed, *({"method": method, **options} for method, options in hearts.values()))
            for seed in seeds
        ],
        axis=0,
    )
    section(
        f"Figures 5.5 to 5.7: seeds, of {len(seeds)}, on which a class of 0.2% of the pixels is found",
        ["method", "a flower's yellow hearts", "a 10% dip at 675 nm on simulated fries"],
        (
            [name, sum(finds_hearts(method, seed, **options) for seed in seeds), found]
            for (name, (method, options)), found in zip(hearts.items(), greening, strict=True)
        ),
        [
            "A class is found when some labels hold 80% of it and are 80% pure. The flower's image has five classes.",
            """The paper's csi-FCM missed the hearts with any number of classes up to 14. Ours finds them when it has
            many classes to spare. Its starting centres are spread out, where the paper's are merely random.""",
            """The paper's FEMOS found faint greening in a real image. By its rule alone we do not: the fries vary far
            more in brightness, which is what gets split. Our default adds a search for such classes.""",
        ],
    )
