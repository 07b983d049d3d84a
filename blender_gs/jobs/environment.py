"""The trainer's private Python environment: the one thing that the add-on downloads."""

import json
import re
import shutil
import sys
import threading
import tomllib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, Self

from ..core.errors import UserError
from ..core.files import write_text
from .job import Job
from .process import output_lines
from .torch_build import TorchBuild, is_cpu_only, suitable_build

ADDON_FOLDER = Path(__file__).parents[1]
STATUS = "Installing the trainer"
DISK_PER_DOWNLOAD = 4  # pip's cached copy, its working copy, and the unpacked files
TETHERED = Path(__file__).with_name("tethered.py")

_installing = threading.Lock()


@cache
def _project() -> Any:
    # The zip holds the project file; in a checkout it lies one folder up.
    candidates = (folder / "pyproject.toml" for folder in (ADDON_FOLDER, ADDON_FOLDER.parent))
    return tomllib.loads(next(filter(Path.exists, candidates)).read_text("utf-8"))["project"]


def trainer_requirements() -> tuple[str, ...]:
    return (*_project()["dependencies"], *_project()["optional-dependencies"]["train"])


@dataclass(frozen=True)
class Environment:
    folder: Path
    requirements: tuple[str, ...]
    wheels: Path | None = None  # to install from, in place of the network
    build: Callable[[], TorchBuild] = suitable_build  # asked late, since it starts the graphics driver

    @property
    def python(self) -> Path:
        return self.folder / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")

    @property
    def has_torch(self) -> bool:
        """Whether an install was finished, with a torch that can use what this machine now has."""
        return bool(self._installed) and (self._installed["has_cuda"] or not self.build().has_cuda)

    @property
    def is_ready(self) -> bool:
        """False also once Blender has moved or the requirements have changed."""
        return set(self._contents) <= set(self._installed.get("contents", ()))

    def with_extra(self, name: str) -> Self:
        return replace(self, requirements=(*self.requirements, *_project()["optional-dependencies"][name]))

    def install(self, job: Job) -> None:
        """Makes or updates the environment. What a broken-off attempt downloaded is used again."""
        if self.wheels and not any(self.wheels.glob("*.whl")):
            raise UserError(f"{self.wheels} holds no wheels. Choose another folder in the preferences.")
        if not _installing.acquire(blocking=False):
            raise UserError("The trainer is being installed already. Try again when that is done.")
        try:
            self._bring_up_to_date(job)
        except OSError as error:
            raise UserError(f"Cannot install the trainer in {self.folder}: {error.strerror}.") from error
        finally:
            is_cpu_only.cache_clear()
            _installing.release()

    def _bring_up_to_date(self, job: Job) -> None:
        job.report(STATUS)
        receipt = self._installed if self.has_torch else {}
        self._make_python(job, keep_packages=bool(receipt))
        receipt = receipt or self._start_torch(job)
        source = [f"--extra-index-url={receipt['index']}"] if receipt["index"] else []
        if self.wheels:
            source = ["--no-index", f"--find-links={self.wheels.as_uri()}"]
        self._install(job, receipt["gigabytes"], *source, *self.requirements)
        write_text(self._receipt, json.dumps(receipt | {"contents": self._contents}))
        shutil.rmtree(self._downloads)

    def remove(self) -> None:
        self._receipt.unlink(missing_ok=True)  # first, so that half an environment is never used
        for folder in filter(Path.exists, (self.folder, self._downloads)):
            shutil.rmtree(folder)

    @property
    def takes_space(self) -> bool:
        return self.folder.exists() or self._downloads.exists()

    @property
    def _downloads(self) -> Path:
        return self.folder.with_name(f"{self.folder.name}-downloads")

    @property
    def _receipt(self) -> Path:
        return self.folder / "installed.json"

    @property
    def _installed(self) -> dict[str, Any]:
        return json.loads(self._receipt.read_bytes()) if self._receipt.exists() else {}

    @property
    def _contents(self) -> list[str]:
        return [sys.executable, *self.requirements]

    def _make_python(self, job: Job, keep_packages: bool) -> None:
        # An install that was broken off may have left half a package, which pip would take for a whole one.
        options = [] if keep_packages else ["--clear"]
        shutil.rmtree(self._downloads / "scratch", ignore_errors=True)
        (self._downloads / "scratch").mkdir(parents=True)
        # venv keeps an existing link, which may lead to a Blender that is gone.
        for link in self.python.parent.glob("python*"):
            link.unlink()
        # It takes seconds, and a kill would leave the processes that it starts.
        list(self._lines(job, sys.executable, "-I", "-m", "venv", *options, str(self.folder), gentle=True))

    def _start_torch(self, job: Job) -> dict[str, Any]:
        """Settles on a build, and fetches it first if PyPI's would be taken in its place."""
        build = self.build()
        if not self.wheels:
            if build.substitute and not self._reaches(job, build):
                build = build.substitute
            self._check_disk(build)
            if build.index_url:
                torch = [name for name in self.requirements if re.match(r"torch\b", name)]
                self._install(job, build.gigabytes, "--no-deps", f"--index-url={build.index_url}", *torch)
        return {"has_cuda": build.has_cuda, "gigabytes": build.gigabytes, "index": build.index_url}

    def _check_disk(self, build: TorchBuild) -> None:
        kept = sum(file.stat().st_size for file in self._downloads.rglob("*")) / 1e9
        needed, free = DISK_PER_DOWNLOAD * build.gigabytes - kept, shutil.disk_usage(self.folder).free / 1e9
        if free < needed:
            raise UserError(f"The trainer needs {needed:.1f} GB, and {self.folder} has {free:.1f} GB free.")

    def _reaches(self, job: Job, build: TorchBuild) -> bool:
        options = (f"--index-url={build.index_url}", "--retries=1", "--timeout=10")
        try:
            list(self._pip(job, "index", "versions", "torch", *options))
        except UserError:
            return False
        return True

    def _install(self, job: Job, gigabytes: float, *arguments: str) -> None:
        package, finished, received = "", 0, 0
        try:
            for line in self._pip(job, "install", "--only-binary=:all:", "--progress-bar=raw", *arguments):
                if progress := re.fullmatch(r"Progress (\d+) of \d+", line):
                    received = int(progress[1])
                    job.report(STATUS, package, min((finished + received) / (1e9 * gigabytes), 1))
                elif line.startswith("Installing collected"):
                    job.report(STATUS, "Unpacking")
                elif line:
                    package, finished, received = line, finished + received, 0
                    job.report(STATUS, package, job.fraction)
        except UserError as error:
            suspects = f"{'the folder of wheels' if self.wheels else 'the network'} and the disk"
            raise UserError(
                f"The trainer was not installed. Check {suspects}, and try again.\n{error}"
            ) from error

    def _pip(self, job: Job, *arguments: str) -> Iterator[str]:
        options = ("--no-input", "--disable-pip-version-check", f"--cache-dir={self._downloads}")
        python = (str(self.python), "-I", "-u", "-X", "utf8")
        return self._lines(job, *python, str(TETHERED), "pip", *arguments, *options)

    def _lines(self, job: Job, *command: str, gentle: bool = False) -> Iterator[str]:
        # The system's temporary folder is often in memory, and too small.
        variables = {"TMPDIR": str(self._downloads / "scratch")}
        yield from map(str.strip, output_lines(job, command, variables, gentle=gentle))
        job.raise_if_stopping()
