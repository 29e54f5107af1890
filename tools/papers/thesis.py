"""The tables and the figure of Noordam (2005), chapters 2 to 4. Its "noise variance" is the standard deviation, σ."""

import numpy as np
from matplotlib.figure import Figure
from scipy.stats import norm

from tools.papers.experiments import on_squares, on_unequal_classes
from tools.papers.report import section, spread

PIXELS = 9940
# By σ: wrong in the squares, and wrong in the background.
TABLE_2_2 = [(0, 0)] * 5 + [
    *((1, 1), (7, 5), (28, 24), (66, 67), (121, 102), (206, 175)),
    *((296, 255), (372, 345), (445, 429), (542, 490), (623, 596)),
]
# By σ: rejected and wrong in the squares, then in the background.
TABLE_2_3 = [(8, 0, 0, 0)] * 5 + [
    *((8, 1, 0, 1), (10, 5, 5, 2), (31, 8, 16, 10), (57, 21, 61, 19), (100, 37, 74, 37), (163, 61, 144, 45)),
    *((219, 105, 196, 76), (251, 143, 244, 131), (299, 173, 267, 185), (330, 240, 333, 182), (379, 275, 357, 265)),
]
# By σ: wrong with FCM, csi-FCM and FMLE.
TABLE_4_1 = [
    (0, 0, "none"),
    (0, 0, 0),
    (0, 0, 0),
    (76, 3, 13),
    (3594, 49, 49),
    (3795, 148, 83),
    (3964, 339, 265),
    (4191, 584, 425),
    ("", "", ""),
]
# By σ: what the text says of the majority filter and sg-FCM. The figure's other values are not printed as numbers.
FIGURE_3_5 = dict.fromkeys(range(9), ("8", "rising from 0")) | {10: ("", "9")}


def _beside(published, runs):
    return [cell for paper, ours in zip(published, np.transpose(runs), strict=True) for cell in (paper, spread(ours))]


def _headings(*names):
    return ["σ", *(heading for name in names for heading in (f"{name}: paper", "ours"))]


def tables_2_2_and_2_3(seeds):
    plain, guided = (
        [np.array([on_squares(method, sigma, seed) for seed in seeds]) for sigma in range(16)]
        for method in ("fcm", "ggc-fcm")
    )
    least = [round(PIXELS * norm.cdf(-np.hypot(25, 25) / 2 / sigma)) if sigma else 0 for sigma in range(16)]
    section(
        "Table 2.2: pixels that FCM gets wrong, in two squares on a background",
        [*_headings("squares", "background"), "both, in theory"],
        ([sigma, *_beside(TABLE_2_2[sigma], plain[sigma][:, 1::2]), least[sigma]] for sigma in range(16)),
        [
            """The paper has one noisy image for each σ; ours is the mean ± standard deviation over the seeds. What
            differs is chance: both follow the least error that is possible from colour alone, in the last column.""",
            "The image is 140 × 71. The text says 70, but its counts add up to 9,940.",
        ],
    )
    at_10 = guided[10].mean(axis=0)
    section(
        "Table 2.3: pixels that ggc-FCM rejects, and that it gets wrong",
        _headings("squares rejected", "wrong", "background rejected", "wrong"),
        ([sigma, *_beside(TABLE_2_3[sigma], guided[sigma])] for sigma in range(16)),
        [
            "With no noise, both reject just the squares' eight corners.",
            f"""With noise, we reject fewer and leave more wrong: at σ = 10, {at_10[::2].sum():.0f} and
            {at_10[1::2].sum():.0f} against 307 and 106. The sums are close, {at_10.sum():.0f} against 413, so much the
            same pixels are in doubt, and the paper's Δm passes its threshold more often. The likely cause is that it
            does not say which memberships give Δm. We use those from before conditioning; with the conditioned ones, a
            rejected pixel looks like an edge to its neighbours, and rejection spreads even with no noise.""",
        ],
    )


def figure_3_5(seeds, path):
    methods, sigmas = ("fcm", "fcm-majority", "sg-fcm"), range(21)
    wrong = np.array(
        [[[sum(on_squares(method, sigma, seed)) for seed in seeds] for method in methods] for sigma in sigmas]
    )
    weaker = [np.mean([sum(on_squares("sg-fcm", sigma, seed, alpha=0.8)) for seed in seeds]) for sigma in sigmas]
    figure = Figure((11, 4.5), layout="constrained")
    for axes, title, top in zip(figure.subplots(1, 2), ("(a) all", "(b) up to 2%"), (20, 2), strict=True):
        axes.plot(sigmas, wrong.mean(axis=2) * 100 / PIXELS, ".-", label=methods)
        axes.plot(sigmas, np.multiply(weaker, 100 / PIXELS), ":", label="sg-fcm, α = 0.8")
        axes.plot(np.sum(TABLE_2_2, axis=1) * 100 / PIXELS, "C0o", fillstyle="none", label="published: fcm")
        axes.plot([800 / PIXELS] * 9, "C1o", fillstyle="none", label="published: fcm-majority")
        axes.plot(10, 900 / PIXELS, "C2o", fillstyle="none", label="published: sg-fcm")
        axes.set(title=title, xlabel="σ", ylabel="wrong pixels, %", ylim=(0, top), xticks=range(0, 21, 2))
    figure.axes[0].legend()
    figure.savefig(path, dpi=120)
    section(
        f"Figure 3.5, drawn in {path}: wrong pixels in the same image",
        ["σ", "FCM: ours", *_headings("majority filter", "sg-FCM")[1:], "α = 0.8"],
        (
            [
                sigma,
                spread(wrong[sigma, 0]),
                *_beside(FIGURE_3_5.get(sigma, ("", "")), wrong[sigma, 1:].T),
                f"{weaker[sigma]:.0f}",
            ]
            for sigma in sigmas
        ),
        [
            """The paper's values are those that its text states. As there, the majority filter always loses the eight
            corners, both methods are far better than FCM, and sg-FCM pulls ahead as the noise grows.""",
            """The paper does not give α. At 1, our default, a full guide weighs as much as a pixel's own colour, so
            sg-FCM loses the corners too. Below 1 it keeps them and rises from 0 as the paper's does, but does
            worse in heavy noise.""",
            f"""The paper's 9 at σ = 10 is one image; ours run from {wrong[10, 2].min()} to {wrong[10, 2].max()}. The
            eight corners are most of the gap.""",
        ],
    )


def table_4_1(seeds):
    section(
        "Table 4.1: wrong pixels in three classes of unequal size, starting from the true centres",
        _headings("FCM", "csi-FCM", "FMLE"),
        (
            [sigma, *_beside(row, [on_unequal_classes(sigma, seed) for seed in seeds])]
            for sigma, row in enumerate(TABLE_4_1)
        ),
        [
            """FCM collapses in both: once there is enough noise, it halves the background and gives up the rectangle.
            The paper's collapses at σ = 4 and ours at 5. """,
            """From σ = 3 on, each of the paper's rows is close to our next row, for all three methods, so its noise
            was probably 1 more than it states: its text has σ run to 8, and its table stops at 7. The least error
            that colour allows is under 1 pixel at σ = 3, where the paper's FMLE has 13.""",
            "As in the paper, FMLE is a little better than csi-FCM where the classes overlap much.",
            "The paper's FMLE has no result without noise. Ours has, since it adds a small ridge to each covariance.",
        ],
    )
