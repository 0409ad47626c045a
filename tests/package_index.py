"""Small wheels, and a package index on the loopback interface that serves them."""

import base64
import http.server
import json
import threading
from pathlib import Path

from support import ONE_ENVIRONMENT, zipped


def write_wheel(folder, name, version, *metadata, source=None):
    info = f"{name}-{version}.dist-info"
    head = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
    members = {
        f"{name}.py": source or f"VERSION = {version!r}\n",
        f"{info}/METADATA": "\n".join([*head, *metadata, ""]),
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    members[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in [*members, f"{info}/RECORD"])
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{name}-{version}-py3-none-any.whl").write_bytes(zipped(members))


def needing(project, *packages, more=""):
    return project.with_cases(f"{ONE_ENVIRONMENT}packages = {list(packages)}\n{more}", sound="")


def installed(project):
    return project.results()["environments"]["new"]["packages"]


class Index(http.server.ThreadingHTTPServer):
    """Serves HTML without upload times, or JSON when `details` has more to say of each file."""

    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.folder, self.login, self.details = Path(folder), None, None
        #: The statuses with which to refuse the next requests.
        self.refusals = iter(())
        self.url = f"http://127.0.0.1:{self.server_port}/simple"
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def add(self, name, version, *metadata):
        write_wheel(self.folder, name, version, *metadata)
        return self

    def __exit__(self, *error):
        self.shutdown()
        super().__exit__(*error)


class _Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        index, name = self.server, self.path.partition("?")[0].rstrip("/").rpartition("/")[2]
        login = base64.b64decode(self.headers.get("Authorization", "").partition(" ")[2]).decode()
        wheels = sorted(path.name for path in index.folder.glob(f"{name}-*.whl"))
        if status := next(index.refusals, None):
            self.answer(status, "text/plain", b"")
        elif index.login and login != index.login:
            self.answer(401, "text/plain", b"")
        elif name.endswith(".whl") and (index.folder / name).exists():
            self.answer(200, "application/octet-stream", (index.folder / name).read_bytes())
        elif not wheels:
            self.answer(404, "text/plain", b"")
        elif index.details:
            files = [{"filename": w, "url": f"/{w}", "hashes": {}, **index.details} for w in wheels]
            page = {"meta": {"api-version": "1.1"}, "name": name, "files": files}
            self.answer(200, "application/vnd.pypi.simple.v1+json", json.dumps(page).encode())
        else:
            self.answer(
                200, "text/html", "".join(f'<a href="/{w}">{w}</a>' for w in wheels).encode()
            )

    do_HEAD = do_GET

    def answer(self, status, kind, body):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def log_message(self, *arguments):
        pass
