"""What the user supplies with the files: their own code, and their own inputs."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from crossload.errors import BadInput
from crossload.portable.user_code import Script
from crossload.storage import display


@dataclass(frozen=True)
class Supplied:
    #: Folders with modules, for both environments and for one of them.
    paths: tuple[Path, ...] = ()
    writer_paths: tuple[Path, ...] = ()
    reader_paths: tuple[Path, ...] = ()
    #: Defines the names that a file has in `__main__`.
    script: Path | None = None
    #: The class of a model whose file does not name it, as `module:Class`.
    model_class: str = ""
    #: `{old: new}` for modules and classes that have moved.
    moved: Mapping[str, str] = field(default_factory=dict)
    #: What `read_inputs` made of `--inputs`, and the name of the user's file.
    inputs: Path | None = None
    inputs_name: str = ""

    @property
    def has_writer_code(self) -> bool:
        return bool(self.paths or self.writer_paths or self.script or self.model_class)

    def script_for(self, names: Collection[str]) -> Script | None:
        if self.script is None or not names:
            return None
        try:
            return Script(self.script, names)
        except (SyntaxError, ValueError, KeyError) as error:
            raise BadInput(
                f"{display(self.script)}: is not a Python script or a notebook ({error}).",
                "Give --script the file that defines the model's class.",
            ) from None
