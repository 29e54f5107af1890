import numpy as np

from inline.vectors import LANES, exp2, kernel, load, store


@kernel
def powers_of_two(values, into):
    for row in range(len(values)):
        store(into, (row,), exp2(load(values, (row,))))


def test_exp2_has_the_precision_of_float32_and_levels_off():
    values = np.linspace(-130, 130, 1000 * LANES, dtype=np.float32).reshape(-1, LANES)

    powers_of_two(values, result := np.empty_like(values))

    np.testing.assert_allclose(result, 2 ** values.astype(float).clip(-100, 100), rtol=3e-7)
