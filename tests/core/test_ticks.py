from decimal import Decimal

import numpy as np
import pytest

from bidshade.core.ticks import round_down, round_up


@pytest.mark.parametrize(
    ("price", "tick", "down", "up"),
    [
        (0.6271, 0.0001, 0.6271, 0.6271),
        (0.3, 0.1, 0.3, 0.3),
        (0.1 + 0.2, 0.1, 0.3, 0.4),
        (0.004, 0.01, 0.0, 0.01),
        (0.0, 0.01, 0.0, 0.01),
        (5e-324, 1e12, 0.0, 1e12),
        (1e12, 5e-324, 1e12, 1e12),
        (1_234_567.0, 10_000.0, 1_230_000.0, 1_240_000.0),
    ],
)
def test_worked_examples(price, tick, down, up):
    assert (round_down(price, tick), round_up(price, tick)) == (down, up)


@pytest.mark.parametrize("tick", ["0.000001", "0.0001", "0.01", "0.05", "0.3", "1", "2500"])
def test_a_multiple_stays_and_the_next_float_moves_a_whole_tick(tick):
    for count in np.random.default_rng(0).integers(2, 10**7, 300).tolist():
        below, exact, above = (float(Decimal(tick) * (count + step)) for step in (-1, 0, 1))
        assert round_up(exact, float(tick)) == round_down(exact, float(tick)) == exact
        assert round_up(float(np.nextafter(exact, np.inf)), float(tick)) == above
        assert round_down(float(np.nextafter(exact, 0)), float(tick)) == below


def test_rounding_agrees_with_decimal_arithmetic_up_to_a_floats_last_digits():
    rng = np.random.default_rng(1)
    for _ in range(5000):
        digits = int(rng.choice([1, 3, 25, 7919]))
        tick = Decimal(digits).scaleb(int(rng.integers(-15, 1)))
        price = float(tick) * 10 ** rng.uniform(-2, 14.99) / digits
        count = int(Decimal(price) // tick)
        near = [float(tick * max(count + step, 0)) for step in (-1, 0, 1, 2)]
        assert round_down(price, float(tick)) == max(one for one in near if one <= price)
        assert round_up(price, float(tick)) == min(one for one in near if one >= price)
