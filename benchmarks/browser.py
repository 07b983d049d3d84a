"""Headless Chromium with the network off, driven through its DevTools pipe, for opening exported pages."""

import base64
import io
import json
import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from PIL import Image

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
FLAGS = (
    *("--headless", "--remote-debugging-pipe", "--use-angle=swiftshader", "--enable-unsafe-swiftshader"),
    *("--no-first-run", "--disable-background-networking", "--disable-component-update", "--disable-sync"),
    *("--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND", "--force-color-profile=srgb"),
)
# The viewer sorts on a worker, so a picture is settled only once it has drawn nothing new for a while.
SETTLE = """new Promise((resolve, reject) => {
    let quiet = 0;
    setTimeout(() => reject(new Error("The page did not load.")), 240000);
    const poll = () => {
        if (window.viewer?.state.loaded && !window.watched) {
            window.watched = viewer.app.on("postrender", () => { window.hasDrawn = true; });
        }
        quiet = window.watched && !window.hasDrawn ? quiet + 1 : 0;
        window.hasDrawn = false;
        quiet > 5 ? resolve() : setTimeout(() => requestAnimationFrame(poll), 100);
    };
    poll();
})"""


class Browser:
    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        self._process, self._unread, self._session = process, b"", {}
        self.events: list[dict[str, Any]] = []
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", **target, flatten=True)
        for domain in ("Page", "Network", "Runtime", "Log"):
            self.call(f"{domain}.enable")
        self.call(
            "Network.emulateNetworkConditions",
            offline=True,
            latency=0,
            downloadThroughput=0,
            uploadThroughput=0,
        )

    def open(
        self, page: Path, size: tuple[int, int], *, has_controls: bool = False, is_phone: bool = False
    ) -> None:
        metrics = {"width": size[0], "height": size[1], "deviceScaleFactor": 1, "mobile": is_phone}
        self.call("Emulation.setDeviceMetricsOverride", **metrics)
        self.call("Emulation.setTouchEmulationEnabled", enabled=is_phone)
        self.call("Page.navigate", url=page.absolute().as_uri() + ("" if has_controls else "?noui"))
        while self._receive().get("method") != "Page.loadEventFired":
            pass

    def evaluate(self, script: str) -> Any:
        reply = self.call("Runtime.evaluate", expression=script, awaitPromise=True, returnByValue=True)
        if "exceptionDetails" in reply:
            raise RuntimeError(f"{reply['exceptionDetails']} {self.complaints}")
        return reply["result"].get("value")

    def picture(self) -> np.ndarray:
        self.evaluate(SETTLE)
        png = base64.b64decode(self.call("Page.captureScreenshot")["data"])
        return np.asarray(Image.open(io.BytesIO(png)).convert("RGB")) / 255

    @property
    def requests(self) -> list[str]:
        return [
            each["params"]["request"]["url"]
            for each in self.events
            if each["method"] == "Network.requestWillBeSent"
        ]

    @property
    def complaints(self) -> list[Any]:
        """Uncaught errors, and whatever the page's security policy refused."""
        thrown = [each["params"] for each in self.events if each["method"] == "Runtime.exceptionThrown"]
        logged = (each["params"]["entry"] for each in self.events if each["method"] == "Log.entryAdded")
        return thrown + [entry["text"] for entry in logged if entry["level"] == "error"]

    def call(self, method: str, **parameters: Any) -> dict[str, Any]:
        message = {"id": 1, "method": method, "params": parameters, **self._session}
        self._process.stdin.write(json.dumps(message).encode() + b"\0")
        self._process.stdin.flush()
        while "id" not in (reply := self._receive()):
            pass
        if "error" in reply:
            raise RuntimeError(reply["error"])
        return reply["result"]

    def _receive(self) -> dict[str, Any]:
        while b"\0" not in self._unread:
            if not (piece := self._process.stdout.read1()):
                raise RuntimeError("Chromium has quit.")
            self._unread += piece
        text, _, self._unread = self._unread.partition(b"\0")
        if "method" in (message := json.loads(text)):
            self.events.append(message)
        return message


@contextmanager
def offline_browser() -> Iterator[Browser]:
    as_root = ["--no-sandbox"] if os.geteuid() == 0 else []  # without which Chromium refuses to start
    with TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        # Chromium takes its commands on descriptor 3, and answers on 4.
        command = [
            "sh",
            "-c",
            'exec "$0" "$@" 3<&0 4>&1 1>&2',
            CHROMIUM,
            *FLAGS,
            *as_root,
            f"--user-data-dir={profile}",
        ]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(command, **pipes) as process:
            try:
                yield Browser(process)
            finally:
                process.terminate()
