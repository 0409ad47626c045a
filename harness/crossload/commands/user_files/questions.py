"""Tell rows or a call that are meant for another model from those that suit none.

The answer is the same whichever part of the files is being checked, as in a shard or one test.
"""

from collections.abc import Callable, Iterable, Iterator

from crossload.commands.user_files.models import INPUTS, UserModel, uses_rows
from crossload.commands.user_files.references import Reference, References

_Key = tuple[int, str]


class Questions:
    def __init__(
        self, models_with: Callable[[str, int], Iterable[tuple[References, list[UserModel]]]]
    ) -> None:
        """`models_with` gives batches of the files that have a question in a scope."""
        self._models_with = models_with
        self._answered: set[_Key] = set()
        self._searched: set[_Key] = set()

    def note(self, model: UserModel, reference: Reference) -> None:
        if reference.saved is None or reference.lacking:
            return
        calls = model.record.facts.calls if model.record else model.supplied.calls
        has_rows = reference.saved.has_given_rows or any(map(uses_rows, calls))
        for question in model.supplied.questions:
            if question in calls or (question == INPUTS and has_rows):
                self._answered.add(_key(model, question))

    def is_for_another(self, model: UserModel, question: str) -> bool:
        key = _key(model, question)
        if key not in self._answered | self._searched:
            self._searched.add(key)
            for references, models in self._models_with(question, key[0]):
                others = (other for other in models if other.name != model.name)
                trials = [trial for other in others for trial in _asked_only(other, question)]
                for trial, reference in references.get(trials).items():
                    self.note(trial, reference)
                if key in self._answered:
                    break
        return key in self._answered


def _key(model: UserModel, question: str) -> _Key:
    return model.supplied.scopes.get(question, 0), question


def _asked_only(model: UserModel, question: str) -> Iterator[UserModel]:
    """The rows may be for the model itself, or for a call."""
    every = set(model.supplied.questions)
    asked = [question, *(filter(uses_rows, model.supplied.calls) if question == INPUTS else ())]
    for one in asked:
        yield model.without(every - {one, *([INPUTS] if one != INPUTS and uses_rows(one) else [])})
