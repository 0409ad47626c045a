"""Models behind s3:// URLs, on a SeaweedFS server of the test's own."""

import contextlib
import socket
import subprocess

import pytest
import s3fs

from support import light_python, real_python, wait_for

pytestmark = [
    pytest.mark.integration,
    pytest.mark.tools("weed"),
    pytest.mark.filterwarnings("ignore"),
]

KEY, SECRET = "crossload", "test-only-secret"


def free_ports(count):
    with contextlib.ExitStack() as held:
        taken = [held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [one.getsockname()[1] for one in taken]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("weed")
    names = [
        f"{part}.port{kind}"
        for part in ("s3", "master", "volume", "filer")
        for kind in ("", ".grpc")
    ]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    command = ["weed", "server", "-s3", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", f"-dir={folder}"]
    command += ["-master.volumeSizeLimitMB=8", "-volume.max=50", "-volume.minFreeSpace=0"]
    command += ["-master.telemetry=false", "-s3.port.iceberg=0", "-s3.ip.bind=127.0.0.1"]
    command += [f"-{name}={port}" for name, port in ports.items()]
    variables = {
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{ports['s3.port']}",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "NO_PROXY": "127.0.0.1",
    }
    with (
        (folder / "log").open("wb") as log,
        pytest.MonkeyPatch.context() as patch,
    ):
        for name, value in variables.items():
            patch.setenv(name, value)
        with subprocess.Popen(command, cwd=folder, stdout=log, stderr=log) as weed:
            bucket = s3fs.S3FileSystem(use_listings_cache=False, skip_instance_cache=True)

            def is_ready():
                assert weed.poll() is None, (folder / "log").read_text()
                with (
                    contextlib.suppress(OSError),
                    socket.create_connection(("127.0.0.1", ports["s3.port"])),
                ):
                    return True

            try:
                wait_for(is_ready)
                bucket.mkdir("team")
                yield bucket, variables
            finally:
                weed.kill()


def test_record_check_and_migrate_in_a_bucket(server, small_team):
    (bucket, variables), team = server, small_team
    team.variables.update(variables)
    old, new = real_python("sklearn_1.4"), real_python("sklearn_1.10")
    team.train(
        """
        from sklearn.tree import DecisionTreeClassifier
        save(DecisionTreeClassifier().fit(X, X[:, 0] > 0), "up/models/tree/model.pkl")
        from sklearn.linear_model import Ridge
        save(Ridge().fit(X, X[:, 0]), "up/models/line/model.pkl")
        np.save("up/rows.npy", X)
        """,
        old,
    )
    bucket.put(f"{team.folder}/up/", "team/", recursive=True)
    team.write(
        "crossload.toml",
        '[[model]]\npaths = "s3://team/models/*/model.pkl"\ninputs = "s3://team/rows.npy"',
    )
    assert "s3://team/models/tree/model.pkl.crossload: " in team.record("--python", old)
    originals = bucket.cat("team/models", recursive=True, on_error="omit")

    for paths in ((), ("s3://team/models",)):
        cells = team.gate(*paths, "--python", new, status=1)
        assert cells["tree/model.pkl"]["path"] == "s3://team/models/tree/model.pkl"
        assert all(cell["recorded"] for cell in cells.values())
    assert "Next: crossload migrate s3://team/models/tree/model.pkl -o migrated" in team.output
    assert "crossload-store" not in team.output

    bucket.pipe("team/new/line/model.pkl", b"somebody's")
    migrate = ("migrate", "s3://team/models", "--python", new, "-o")
    told = team.crossload(*migrate, "s3://team/new", status=2)
    assert "s3://team/new/line/model.pkl exists, and is left as it is" in told
    assert bucket.cat("team/new/line/model.pkl") == b"somebody's"
    assert team.gate("s3://team/new/tree/model.pkl", "--python", new)["model.pkl"]["recorded"]
    assert "would replace the original" in team.crossload(
        *migrate, "s3://team/models", "--replace", status=2
    )
    assert bucket.cat("team/models", recursive=True, on_error="omit") == originals


def test_a_wrong_url_or_key_is_named(server, small_team):
    small_team.variables.update(server[1])
    check = ("check", "--python", light_python())
    assert "s3://team/gone: there is no such" in small_team.crossload(
        *check, "s3://team/gone", status=2
    )
    told = small_team.crossload(*check, "s3://team/x", status=3, AWS_SECRET_ACCESS_KEY="wrong")
    assert "s3://team/x: cannot be reached" in told
