"""Taking a loaded pickle apart."""

import pytest

from crossload.portable.pickled.parts import parts_of


class Label(str):
    pass


class Count(int):
    pass


@pytest.mark.parametrize("value", [{1, 2}, frozenset({"a"}), Label("spam"), Count(3)])
def test_a_value_whose_state_is_not_in_its_attributes_is_kept_whole(value):
    assert dict(parts_of(value)) == {"(value)": value}
