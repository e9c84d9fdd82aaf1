"""The checks that other tests lean on must be able to fail."""

import pytest

from helpers import assert_close


@pytest.mark.parametrize("wrong", [0, 2e-12, 1.00001e-12])
def test_a_wrong_small_p_value_is_rejected(wrong):
    assert_close([0.5, 1.0000001e-12], [0.5, 1e-12])
    with pytest.raises(AssertionError):
        assert_close([0.5, wrong], [0.5, 1e-12])


def test_a_floor_allows_only_what_it_states():
    assert_close(1e-16, 0, floor=1e-15)
    with pytest.raises(AssertionError):
        assert_close(1e-14, 0, floor=1e-15)
