"""The trainer's installer, against a package index of the test's own. It needs no Blender."""

import os
import shutil
import subprocess
import threading
import zipfile
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from blender_gs.core.errors import Stopped, UserError
from blender_gs.jobs.environment import Environment, trainer_requirements
from blender_gs.jobs.job import Job
from blender_gs.jobs.torch_build import TorchBuild, choose_build


def add_wheel(index, name, version="1.0"):
    (folder := index / name).mkdir(parents=True)
    with zipfile.ZipFile(folder / f"{name}-{version}-py3-none-any.whl", "w") as wheel:
        wheel.writestr(f"{name}.py", f"print('{version}')")
        wheel.writestr(f"{name}.bin", bytes(600_000))
        info = f"{name}-{version}.dist-info"
        wheel.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr(f"{info}/RECORD", "")


class Handler(SimpleHTTPRequestHandler):
    def copyfile(self, source, output):
        is_wheel = self.path.endswith(".whl")
        self.server.wheels_sent += [self.path] * is_wheel
        output.write(source.read(1000 if is_wheel and self.server.drops else -1))


@pytest.fixture
def server(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith("PIP_")]:
        monkeypatch.delenv(name)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path)) as server:
        server.url, server.drops, server.wheels_sent = f"http://127.0.0.1:{server.server_port}", False, []
        monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
        monkeypatch.setenv("PIP_INDEX_URL", f"{server.url}/pypi")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        add_wheel(tmp_path / "pypi", "torch")
        add_wheel(tmp_path / "pypi", "extra")
        add_wheel(tmp_path / "cpu", "torch", "1.0+cpu")
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


class WatchedJob(Job):
    def __init__(self, stop_at=None):
        super().__init__("Install")
        self.fractions, self.stop_at = [], stop_at

    def report(self, status, detail="", fraction=None):
        super().report(status, detail, fraction)
        self.fractions += [fraction] * bool(fraction)
        if detail == self.stop_at:
            self.stop()


def environment_for(folder, build):
    return Environment(folder / "the trainer's окружение", ("torch>=1",), build=lambda: build)


def torch_version(environment):
    return subprocess.check_output([environment.python, "-m", "torch"], text=True).strip()


def test_the_trainer_needs_torch_and_what_the_zip_bundles():
    assert {"torch", "pycolmap"} < {line.partition(">")[0] for line in trainer_requirements()}


@pytest.mark.parametrize(
    ("platform", "has_cuda", "index"),
    [
        ("linux", True, ""),
        ("linux", False, "cpu"),
        ("win32", True, "cu130"),
        ("win32", False, ""),
        ("darwin", False, ""),
    ],
)
def test_each_machine_gets_its_build(platform, has_cuda, index):
    build = choose_build(platform, has_cuda)
    assert (build.has_cuda, (build.index_url or "").rpartition("/")[2]) == (has_cuda, index)


def test_an_install_survives_a_lost_connection_and_a_stop_and_an_upgrade_keeps_it(tmp_path, server):
    environment = environment_for(tmp_path, TorchBuild(False, 0.001, f"{server.url}/cpu"))
    server.drops = True
    with pytest.raises(UserError, match="try again"):
        environment.install(WatchedJob())
    server.drops = False
    with pytest.raises(Stopped):
        environment.install(WatchedJob(stop_at="Unpacking"))
    assert not environment.is_ready

    environment.install(WatchedJob())
    assert (environment.is_ready, torch_version(environment)) == (True, "1.0+cpu")
    with_a_new_card = replace(environment, build=lambda: TorchBuild(True, 1))
    assert (with_a_new_card.is_ready, with_a_new_card.has_torch) == (True, False)

    upgraded, server.wheels_sent = replace(environment, requirements=("torch>=1", "extra")), []
    assert not upgraded.is_ready
    upgraded.install(job := WatchedJob())
    assert upgraded.is_ready
    assert server.wheels_sent == ["/pypi/extra/extra-1.0-py3-none-any.whl"]
    assert job.fractions[-1] == pytest.approx(0.6, abs=0.01)
    upgraded.remove()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["cpu", "pypi"]


def test_an_unreachable_index_gives_way_to_pypi_if_the_disk_has_room(tmp_path, server):
    too_large = TorchBuild(True, shutil.disk_usage(tmp_path).total / 1e9)
    environment = environment_for(tmp_path, TorchBuild(False, 0.001, f"{server.url}/gone", too_large))
    with pytest.raises(UserError, match="GB free"):
        environment.install(WatchedJob())
    assert not server.wheels_sent


def test_a_folder_of_wheels_needs_no_network(tmp_path, server):
    environment = environment_for(tmp_path, TorchBuild(False, 0.001, f"{server.url}/cpu"))
    with pytest.raises(UserError, match="no wheels"):
        replace(environment, wheels=tmp_path).install(WatchedJob())
    replace(environment, wheels=(tmp_path / "pypi/torch").rename(tmp_path / "my wheels")).install(
        WatchedJob()
    )
    assert (environment.is_ready, torch_version(environment), server.wheels_sent) == (True, "1.0", [])
