"""Tell a change in a case from a change in its golden model.

A case that has changed may describe other parts than its golden snapshot has. The loaded model is
then described once more, by the case's source as it was kept with the snapshot. A name that this
earlier case finds just as it recorded it is no difference of the model's. A value that differs is
always the model's: the earlier case might read an attribute that the library no longer goes by.
"""

from dataclasses import dataclass, field

import msgspec

from crossload.results import NOTHING, REORDERED, Difference, Unchecked
from crossload.verdicts.classify import Evidence
from crossload.verdicts.compare import compare, kept_fields, renamed
from crossload.verdicts.coverage import added_methods, listed
from crossload.verdicts.snapshots import Snapshot, Tensor

_ADDED = "the case added it after the saved snapshot was recorded"


def is_in_names_only(difference: Difference) -> bool:
    return NOTHING in (difference.saved, difference.loaded) or difference.detail == REORDERED


@dataclass(frozen=True)
class Recheck:
    """What the earlier case found in the loaded model. By default, it was not asked."""

    #: The kinds of part that it described, and in those the parts that differ for it too.
    kinds: frozenset[str] = frozenset()
    differing: frozenset[tuple[str, str]] = frozenset()
    renames: dict[str, str] = field(default_factory=dict)
    #: The parameters that the library added.
    added: frozenset[str] = frozenset()
    #: Whether it found all that it had recorded, unchanged.
    is_exact: bool = False

    @classmethod
    def of(cls, saved: Snapshot, earlier: Snapshot, evidence: Evidence) -> "Recheck":
        failed = {raised.stage for raised in evidence.exceptions}
        if evidence.ending or failed - {"outputs", "read"} or earlier.fields is None:
            return cls()
        found, renames = compare(saved, earlier, evidence.warnings), earlier.rules.renames
        kinds = {"field"}
        # One that no longer finds all the parameters, in order, cannot vouch for any name.
        parameters = [d for d in found if d.kind == "parameter"]
        if not any(d.loaded == NOTHING or d.detail == REORDERED for d in parameters):
            kinds.add("parameter")
        if earlier.outputs is not None:
            kinds.add("output")
        if earlier.stored is not None and "read" not in failed:
            kinds.add("stored field")
        differing = frozenset((d.kind, renamed(d.name, renames)) for d in found)
        added = frozenset(d.name for d in parameters if d.saved == NOTHING)
        return cls(frozenset(kinds), differing, renames, added, is_exact=not (found or failed))

    def agrees_on(self, kind: str, name: str) -> bool:
        return kind in self.kinds and (kind, renamed(name, self.renames)) not in self.differing


class Growth:
    """What a changed case describes, against what its golden snapshot has."""

    def __init__(self, saved: Snapshot, loaded: Snapshot, recheck: Recheck) -> None:
        self._loaded, self._recheck = loaded, recheck
        self._lost_training = saved.resume is not None and "resume" not in (loaded.described or ())
        #: Less the training that the case no longer does.
        self.saved = msgspec.structs.replace(saved, resume=None) if self._lost_training else saved
        old, new = (self._by_name(side.parameters or []) for side in (saved, loaded))
        self._added = [tensor for name, tensor in new.items() if name not in old]
        dropped = [tensor for name, tensor in old.items() if name not in new]
        self._suspects = set() if saved.outputs else self._replaced(dropped)
        if not recheck.added <= new.keys():  # they may be among the case's, under other names
            self._suspects.update(self._by_name(self._added))

    def _rename(self, name: str) -> str:
        return renamed(name, self._loaded.rules.renames)

    def _by_name(self, tensors: list[Tensor]) -> dict[str, Tensor]:
        return {self._rename(tensor.name): tensor for tensor in tensors}

    def _replaced(self, dropped: list[Tensor]) -> set[str]:
        """Dropped parameters whose place a new one of other values seems to have taken.

        A library that renames an attribute leaves the old one in an old pickle, unused, where the
        earlier case still finds it. Only outputs would show that.
        """
        suspects = set()
        for old in dropped:
            alike = [new for new in self._added if str(new) == str(old)]
            data = list(self.saved.chunks(old)) if alike else []
            if alike and not any(list(self._loaded.chunks(new)) == data for new in alike):
                suspects.add(self._rename(old.name))
        return suspects

    def explains(self, difference: Difference) -> bool:
        kind, name = difference.kind, difference.name
        is_suspect = kind == "parameter" and name in self._suspects
        return (
            is_in_names_only(difference) and not is_suspect and self._recheck.agrees_on(kind, name)
        )

    def _unrecorded(self) -> list[str]:
        """Besides what `coverage` lists for any cell."""
        saved, loaded = self.saved, self._loaded
        added = [t.name for t in self._added if self._recheck.agrees_on("parameter", t.name)]
        names = [f"parameter {name}" for name in added]
        recorded = {tensor.name for tensor in saved.outputs or ()}
        names += [f"output {n}" for n in loaded.outputs_on_other_inputs if n not in recorded]
        if not saved.outputs:
            names += [f"output {tensor.name}" for tensor in loaded.outputs or ()]
        if saved.described is not None and "stored_fields" in added_methods(saved, loaded):
            names.append("stored fields")
        return names

    def unchecked(self) -> list[Unchecked]:
        found = [Unchecked(listed(names), _ADDED)] if (names := self._unrecorded()) else []
        if self._lost_training:
            found.append(Unchecked("resumed training", "the case no longer has `resume`"))
        return found

    def is_outgrown(self) -> bool:
        """Whether the case describes more than the snapshot has."""
        saved, loaded = self.saved, self._loaded
        outputs = {t.name for t in loaded.outputs or ()} - {t.name for t in saved.outputs or ()}
        recorded = {*map(self._rename, (*(saved.fields or ()), *(gap.what for gap in saved.gaps)))}
        fields = {*map(self._rename, kept_fields(loaded, loaded.rules))} - recorded
        trains = "resume" in added_methods(saved, loaded) and saved.resume is None
        return loaded.parameters is not None and bool(
            self._unrecorded()
            or loaded.outputs_on_other_inputs
            or outputs
            or trains
            or (fields and saved.described is not None)
        )
