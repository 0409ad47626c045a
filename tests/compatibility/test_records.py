"""Records that earlier releases wrote. Each folder is never changed."""

from pathlib import Path

import pytest

from support import real_python


@pytest.mark.integration
def test_format_1_opens_whole(project):
    project.copy(Path(__file__).with_name("records_1"), "models")
    for environment, status, counts in (("1.4", 0, "2 same"), ("1.10", 1, "0 same, 2 repairable")):
        reader = ("--python", real_python(f"sklearn_{environment}"))
        assert counts in project.crossload(
            "check", "models", *reader, "--json", "r.json", status=status
        )
        assert all(cell["recorded"] for cell in project.cells("r.json").values())
