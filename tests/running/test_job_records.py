import pytest

from crossload.running.job_records import read_job
from crossload.running.processes import Ending


@pytest.mark.parametrize(
    ("status", "ending", "is_cached"),
    [
        (0xC0000005, "SIGSEGV", True),
        (0xC0000409, "SIGABRT", True),
        (3, "an exit with status 3", False),
    ],
)
def test_a_crash_on_windows_has_the_name_of_its_signal(tmp_path, status, ending, is_cached):
    record = read_job(tmp_path, Ending(status), 0, 0, ())
    assert (record.evidence.ending, record.is_repeatable) == (ending, is_cached)
