import datetime
import functools
import http.server
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from deploy.servers import wait_until
from opwatch.builds import downloads, pins
from opwatch.builds.cache import environments
from opwatch.errors import InputError, OpwatchError
from opwatch.pipeline.branch.branch import Branch
from opwatch.pipeline.dates import now
from opwatch.pipeline.workspace import Workspace
from tests.support.builds import LATEST, OLD, OLD_NATIVE, faulty, obtain, repacked, site_packages
from tests.support.commands import branch, rows

OBTAIN = "import sys; from tests.support.builds import obtain; print(obtain(sys.argv[1]).id)"


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    return repacked(tmp_path_factory.mktemp("wheels"), "mxnet==1.5.1.post0")


def test_the_flavor_comes_from_the_build_and_not_its_name():
    assert [obtain(name).flavor for name in ("mxnet==1.5.1.post0", LATEST, OLD)] == ["native", "mkl", "mkl"]
    assert obtain(OLD).commit.startswith("c981848")
    with pytest.raises(InputError, match="is a mkl build, not native"):
        obtain(LATEST).prove_flavor("native")


def test_an_id_follows_the_content_and_an_interpreter_is_never_modified():
    plain, slowed = faulty("plain", {}), faulty("slowed", {"relu": 2})
    shutil.copytree("plain", "moved", symlinks=True)
    before = sorted(Path("plain").rglob("*"))
    assert obtain(plain).id == obtain("moved/bin/python").id != obtain(slowed).id
    assert sorted(Path("plain").rglob("*")) == before


@pytest.mark.acceptance
def test_an_interrupted_build_is_made_again_and_two_runs_make_it_once(wheel, monkeypatch):
    expected = obtain("mxnet==1.5.1.post0").id
    monkeypatch.setenv("OPWATCH_CACHE", str(Path("cache").absolute()))

    def start():
        return subprocess.Popen(
            [sys.executable, "-c", OBTAIN, wheel], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
        )

    with start() as interrupted:
        wait_until(lambda: list(Path("cache").glob("bytecode")), 60, "the build's first import")
        interrupted.kill()
    assert not environments.holds(pins.pin(str(wheel), Path.cwd()))
    outputs = [process.communicate() for process in [start(), start()]]
    assert [out.strip() for out, _ in outputs] == [expected] * 2
    assert sum("Installing" in log for _, log in outputs) == 1


def test_a_url_is_pinned_by_content_and_without_its_credentials(wheel, monkeypatch):
    monkeypatch.setenv("OPWATCH_CACHE", str(Path("cache").absolute()))
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=wheel.parent)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"127.0.0.1:{server.server_port}"
        build = obtain(f"http://me:s3cret@{address}/{wheel.name}?signature=s3cret")
        with pytest.raises(InputError, match="answers 404"):
            obtain(f"http://{address}/mxnet-9-py3-none-any.whl")
        server.shutdown()
    assert (build.version, build.pin.key) == ("1.5.1", pins.pin(str(wheel), Path.cwd()).key)
    assert "s3cret" not in build.model_dump_json()


@pytest.mark.parametrize(("status", "exit_status"), [(403, 2), (408, 3), (429, 3), (503, 3)])
def test_a_busy_server_is_a_passing_fault_and_a_refusal_is_bad_input(status, exit_status):
    class Answering(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(status)

    with http.server.HTTPServer(("127.0.0.1", 0), Answering) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        with pytest.raises(OpwatchError, match=f"answers {status}") as raised:
            downloads.fetch(f"http://127.0.0.1:{server.server_port}/mxnet-9-py3-none-any.whl")
    assert raised.value.exit_status == exit_status


def test_a_cut_off_wheel_is_bad_input(wheel):
    with wheel.open("rb") as whole:
        Path(wheel.name).write_bytes(whole.read(100_000))
    with pytest.raises(InputError, match="Cannot install"):
        obtain(wheel.name)


def test_a_pattern_gives_each_night_its_wheel():
    yesterday = now().date() - datetime.timedelta(1)
    Path(f"{yesterday}").mkdir()
    Path(f"{yesterday}/mxnet-2b{yesterday:%Y%m%d}.whl").write_text("pinned by its content")
    Path("opwatch.toml").write_text(branch("v2", OLD, "{date:%Y-%m-%d}/mxnet-2b{date}.whl"))
    dated = Branch(Workspace(), "v2")
    assert dated.head("mkl") == (dated.on("mkl", yesterday), yesterday)
    planned = rows("backfill", "--branch", "v2", "--from", yesterday, "--to", now().date(), "--dry-run")
    assert [night["status"] for night in planned] == ["no build", "to measure"]


@pytest.mark.acceptance
def test_a_cached_build_that_has_lost_numpy_or_gained_a_package_is_made_again(monkeypatch, capsys):
    monkeypatch.setenv("OPWATCH_CACHE", "cache")
    numpy = site_packages(obtain(OLD_NATIVE).python) / "numpy"
    shutil.rmtree(numpy)
    obtain(OLD_NATIVE)
    assert (numpy.is_dir(), "is made again" in capsys.readouterr().err) == (True, True)
    pin = obtain(OLD_NATIVE).pin
    numpy.with_name("editable.pth").write_text(str(Path.cwd()))
    assert not environments.holds(pin)
