import numpy as np
import pytest

from fagtb.errors import LimitError
from fagtb.linear.covariance import MAX_GROUPS, group_indicators


def test_the_limit_on_groups():
    assert group_indicators(np.arange(MAX_GROUPS)).shape == (MAX_GROUPS, MAX_GROUPS)
    with pytest.raises(LimitError, match=f"{MAX_GROUPS + 1} groups"):
        group_indicators(np.arange(MAX_GROUPS + 1))
