"""What `check` and `migrate` keep in memory for each file."""

import shutil

from crossload.commands.user_files.discovery import FoundFile
from crossload.commands.user_files.models import Alike, Supplied, read_model
from support import golden_file


def test_like_files_share_one_description_and_each_keeps_its_own_facts(tmp_path):
    paths = [golden_file(f"sb3_1.2/{case}") for case in ("ppo", "dqn", "vecnormalize")]
    paths += [golden_file("sb3_2.9/ppo"), shutil.copyfile(paths[0], tmp_path / "again.zip")]
    read = [read_model(FoundFile(str(path), path, True), Supplied(), None) for path in paths]
    alike = Alike()
    shared = [alike.share(model) for model in read]
    for before, after in zip(read, shared, strict=True):
        for part in ("name", "content", "identity", "origin", "file"):
            assert getattr(after, part) == getattr(before, part)
    first, *_, newer, again = shared
    assert again.origin is first.origin
    assert again.file.fields is first.file.fields
    assert again.file.source != first.file.source
    assert newer.origin != first.origin
