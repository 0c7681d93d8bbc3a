import math
from fractions import Fraction

import pytest

from fleetplan.solve.cpsat.counting import simplest_share


@pytest.mark.parametrize("share", ["0", "0.001", "0.34", "0.333333333333", "0.5", "0.6667", "0.999", "1"])
def test_the_simplest_share_is_the_best_of_those_that_any_count_rounds_to(share):
    for most in range(1, 40):
        rounded = (Fraction(math.floor(Fraction(share) * count), count) for count in range(1, most + 1))
        assert simplest_share(Fraction(share), most) == max(rounded)
