"""A conflict can name any rule."""

from typing import get_args

from fleetplan.explainer import statements
from fleetplan.problem.primitives import Primitive


def test_every_primitive_has_a_statement():
    assert {*statements._OF_SHARED_RULES, *statements._OF_OTHER_RULES} == set(get_args(Primitive))
