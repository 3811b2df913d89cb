"""Tiny packages, and servers on loopback that stand in for a package index and a conda channel."""

import base64
import contextlib
import functools
import hashlib
import http.server
import io
import json
import os
import tarfile
import threading
import zipfile
from pathlib import Path


def wheel(folder, name, version, files=None, requires=(), tag="py3-none-any"):
    """By default it holds one module of its own name, which knows its version."""
    stem = f"{name.replace('-', '_')}-{version}"
    metadata = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
    metadata += [f"Requires-Dist: {each}" for each in requires]
    contents = {
        **({f"{name.replace('-', '_')}.py": f"VERSION = {version!r}\n"} if files is None else files),
        f"{stem}.dist-info/METADATA": "\n".join(metadata) + "\n",
        f"{stem}.dist-info/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n",
    }
    record = f"{stem}.dist-info/RECORD"
    contents[record] = "".join(f"{path},,\n" for path in (*contents, record))
    path = Path(folder).absolute() / f"{stem}-{tag}.whl"
    path.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path, "w") as archive:
        for inner, text in contents.items():
            archive.writestr(zipfile.ZipInfo(inner), text)
    return path


def publish(index, name, version, files=None, requires=()):
    """A folder for each project is a simple index, since the server lists folders."""
    return wheel(Path(index, name), name, version, files, requires)


def conda_channel(folder, name, version):
    """With one package, which installs the file share/NAME."""
    entry = {"name": name, "version": version, "build": "0", "build_number": 0, "depends": [], "subdir": "noarch"}
    paths = {"paths": [{"_path": f"share/{name}", "path_type": "hardlink"}], "paths_version": 1}
    contents = {"info/index.json": json.dumps(entry), "info/paths.json": json.dumps(paths), f"share/{name}": version}
    for subdir in ("noarch", "linux-64"):
        Path(folder, subdir).mkdir(parents=True)
    path = Path(folder, "noarch", f"{name}-{version}-0.tar.bz2")
    with tarfile.open(path, "w:bz2") as archive:
        for inner, text in contents.items():
            member = tarfile.TarInfo(inner)
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    entry["sha256"] = hashlib.sha256(path.read_bytes()).hexdigest()
    Path(folder, "noarch/repodata.json").write_text(json.dumps({"packages": {path.name: entry}}))
    Path(folder, "linux-64/repodata.json").write_text(json.dumps({"packages": {}}))


class Files(http.server.SimpleHTTPRequestHandler):
    login = ""

    def send_head(self):
        if self.login and self.headers["Authorization"] != f"Basic {base64.b64encode(self.login.encode()).decode()}":
            return self.send_error(401)
        return super().send_head()

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def serving(folder, login="", handler=Files):
    """Gives the host and port. `login` is the NAME:PASSWORD that it asks for."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    answering = functools.partial(type("Handler", (handler,), {"login": login}), directory=Path(folder).absolute())
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), answering) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


def forget_this_hosts_mirrors(monkeypatch):
    """Leaves the test with a home of its own, and with no settings of pip, uv or conda but those that it writes."""
    for name in list(os.environ):
        if name.startswith(("PIP_", "UV_", "CONDA", "MAMBA", "XDG_", "NETRC")):
            monkeypatch.delenv(name)
    for name in ("HOME", "XDG_CONFIG_DIRS", "UV_CACHE_DIR", "RATTLER_CACHE_DIR"):
        Path(name.lower()).mkdir()
        monkeypatch.setenv(name, str(Path(name.lower()).absolute()))
    monkeypatch.setenv("UV_HTTP_RETRIES", "0")
    for name in ("PIP_EXTRA_INDEX_URL", "PIP_FIND_LINKS"):  # they outrank /etc/pip.conf
        monkeypatch.setenv(name, " ")
