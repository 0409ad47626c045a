"""A library's record of the releases that saved it is not compared. Its vocabulary is."""

from crossload.portable.third_party import membership
from crossload.portable.third_party.objects import THIRD_PARTY


class Words:
    __module__ = "wordlib.models"


def test_a_vocabulary_that_has_the_librarys_name_is_compared():
    words = Words()
    words.index = {"wordlib": 0, "python": 1}
    words.events = [{"wordlib": "4.3.3", "python": "3.10.13"}]
    membership.adopt(["wordlib"])
    try:
        assert set(THIRD_PARTY.children(words)) == {"(class)", "index"}
    finally:
        membership.adopt([])
