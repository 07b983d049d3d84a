"""The kernels' tests on the device, plain and under compute-sanitizer."""

import re
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from .bench import Bench
from .harness import run_limited
from .paths import ROOT

TOOLS = ("memcheck", "racecheck", "initcheck", "synccheck")
SECONDS = 500
TESTS = ROOT / "tests"
_SUMMARY = r"^(\d+ (?:passed|failed|skipped|error).*|=+ \w+ SUMMARY.*|Of \d+ kernels.*)$"


def element_tests() -> list[Path]:
    """The files whose tests run element kernels on each back end. Those of blender_gs.torch are apart."""
    fixture = re.compile(r"^def test\w+\([^)]*\b(device|element_backend)\b", re.MULTILINE)
    files = sorted(path for path in TESTS.rglob("test_*.py") if path.parent.name != "torch")
    return [path for path in files if fixture.search(path.read_text(encoding="utf-8"))]


def _pytest(bench: Bench, name: str, backend: str, paths: Sequence[Path], prefix: Sequence[str] = ()) -> None:
    """Under a `prefix`, the tests must launch every CUDA kernel, unless only some were asked for."""
    words = bench.options.tests
    command = [*prefix, sys.executable, "-m", "pytest", *map(str, dict.fromkeys(paths))]
    command += ["-k", f"{backend} and ({words})" if words else backend]
    command += [
        "-q",
        "-rfEs",
        "--tb=short",
        "-p",
        "no:cacheprovider",
        *["-pbenchmarks.launched"] * bool(prefix),
    ]
    command.append(
        "--continue-on-collection-errors"
    )  # a missing package then fails only the files that need it
    # A machine's own plugins can take longer to load than the tests to run.
    variables = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "COLUMNS": "200"}
    status, output = run_limited(command, SECONDS * bench.options.patience, **variables)
    bench.log(f"{name}\n{output}")
    # Tests that skip for want of a GPU exit with 0 too.
    if status == 0 and re.search(r"^\d+ passed", output, re.MULTILINE):
        is_whole = not prefix or bool(words) or "not launched: none" in output
        bench.emit(name, ok=is_whole, summary=re.findall(_SUMMARY, output, re.MULTILINE))
    else:
        bench.emit(name, ok=False, status="out of time" if status is None else status, output=output[-900:])


def run_tests(bench: Bench) -> None:
    paths = [*sorted(TESTS.glob("raster/test_*.py")), *element_tests()]
    backends = ["portable"] if bench.options.backend == "gpu" else [bench.options.backend, "portable"]
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda backend: _pytest(bench, backend, backend, paths), backends))


def torch_tests(bench: Bench) -> None:
    _pytest(bench, "tensors", bench.options.backend, [TESTS / "torch"])


def sanitize(bench: Bench) -> None:
    paths = [TESTS / "raster/test_whole_runs.py", TESTS / "raster/test_far_views.py", *element_tests()]

    def check(tool: str) -> None:
        prefix = ["compute-sanitizer", f"--tool={tool}", "--error-exitcode=9", "--print-limit=10"]
        if tool == "memcheck":
            # The bindings probe for functions that a driver may lack, and we check our own calls.
            prefix.append("--report-api-errors=no")
        _pytest(bench, tool, bench.options.backend, paths, prefix)

    with ThreadPoolExecutor(len(TOOLS)) as pool:
        list(pool.map(check, TOOLS))
