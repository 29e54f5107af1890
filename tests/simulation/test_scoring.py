from hypothesis import given
from hypothesis import strategies as st

from inline.simulation.scoring import STRAIGHT_ON, Score, Tally, ejected, score, score_outlets
from inline.simulation.truth import TrueDefect, TruePiece


def piece(along_mm, across_mm=10, kind="fry", grade="good", defects=()):
    return TruePiece(along_mm, across_mm, 70, 9, 0, 630, kind, grade, defects)


PIECES = [
    piece(100),
    piece(200),
    piece(300, grade="major", defects=(TrueDefect("rot", 4.5, 16), TrueDefect("damage", 9, 64))),
    piece(400, grade="major", defects=(TrueDefect("greening", 4.2, 14, faint=True),)),
    piece(500, kind="stone", grade="foreign"),
]
AIR = [(5, 15, 95, 105), (5, 15, 201, 290), (0, 20, 290, 310), (0, 20, 295, 305), (11, 20, 390, 410), (0, 20, 480, 520)]
mm = st.integers(0, 30)


@given(st.lists(st.tuples(mm, mm), max_size=20), st.lists(st.tuples(mm, mm, mm, mm), max_size=20))
def test_a_piece_is_ejected_when_air_covers_its_centre(centres, air):
    expected = [any(y0 <= y < y1 and x0 <= x < x1 for y0, y1, x0, x1 in air) for x, y in centres]
    assert ejected([piece(*centre) for centre in centres], air).tolist() == expected


def test_pieces_count_once_under_their_largest_defect():
    result = score(PIECES, AIR)
    assert (result.pieces, result.good, result.good_ejected) == (5, 2, 1)
    assert (result.defective, result.defective_ejected, result.foreign, result.foreign_ejected) == (2, 1, 1, 1)
    assert result.by_class == {"damage": Tally(1, 1), "faint greening": Tally(1, 0)}
    assert list(result.by_size.items()) == [("4–5 mm", Tally(1, 0)), ("8–12 mm", Tally(1, 1))]
    assert result.by_foreign_kind == {"stone": Tally(1, 1)}


def test_scores_pool():
    assert sum((score([one], AIR) for one in PIECES), Score()) == score(PIECES, AIR)


def test_a_piece_leaves_by_the_first_outlet_that_hits_it():
    air = {"waste": [(0, 20, 250, 350)], "seconds": [(0, 20, 150, 450)]}
    result = score_outlets(PIECES[:2], air) + score_outlets(PIECES[2:4], air)
    assert result.by_grade == dict.fromkeys(
        [("good", STRAIGHT_ON), ("good", "seconds"), ("major", "waste"), ("major", "seconds")], 1
    )
    assert result.by_defect_in_view["rot", "waste"] == 1
