"""What is known of this machine's cards. It is kept in the user's cache, so that each is tested only once."""

import hashlib
import json
import os
import platform
import threading
import time
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from ...core.errors import UserError
from ...core.files import cache_folder, write_text
from . import examiner
from .card import Card, Kind
from .examiner import Listing, Verdict

FORMAT_VERSION = 1
# A new card is noticed within this time, and at once after the computer's restart or by `doctor`.
# A new driver is noticed as soon as its card is opened.
LISTING_LIFE_SECONDS = 3600
# These hide cards from a process, so each value has its own list.
_VISIBILITY_VARIABLES = ("CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER", "VK_DRIVER_FILES", "VK_ICD_FILENAMES")
_PACKAGE = Path(__file__).parents[2]

# Two of Blender's threads must not test at once, or they would spoil each other's times.
_test_lock = threading.Lock()
_unwritten: dict[Path, str] = {}  # for a user whose cache is read-only


def listing(kind: Kind, *, anew: bool = False) -> Listing:
    import psutil

    # Another Python may lack the packages that this one has.
    path = _file("cards", kind, [os.environ.get(name) for name in _VISIBILITY_VARIABLES], str(_PACKAGE))
    with suppress(KeyError, TypeError):
        kept, now = _read(path), time.time()
        if not anew and max(psutil.boot_time(), now - LISTING_LIFE_SECONDS) <= kept["time"] <= now:
            return Listing([Card(*each) for each in kept["cards"]], kept["problem"])
    found = examiner.list_cards(kind)
    _write(path, {"time": time.time(), **found._asdict()} if found.is_lasting else None)
    return found


def verdict(card: Card, *, anew: bool = False) -> Verdict:
    """Returns the self-test's result, cached until the card, its driver or our kernels change."""
    path = _file("verdict", card, _build())
    with _test_lock:
        with suppress(TypeError):
            if not anew and (kept := _read(path)):
                return Verdict(**kept)
        found = examiner.examine(card)
        if found.is_lasting:
            _write(path, found._asdict())
        return found


def _file(name: str, *keys: object) -> Path:
    """Returns a cache file's path.

    It depends on the host's name, since a render farm's machines may share a home.
    """
    digest = hashlib.sha256(json.dumps([FORMAT_VERSION, platform.node(), *keys]).encode()).hexdigest()[:20]
    return cache_folder() / f"{name}-{digest}.json"


@cache
def _build() -> str:
    """Returns a digest that tells builds of the kernels apart. The PTX stands for all the CUDA builds."""
    digest = hashlib.sha256()
    for path in sorted([*_PACKAGE.glob("gpu/lib/*.json"), *_PACKAGE.glob("cuda/lib/*.ptx")]):
        digest.update(path.read_bytes())
    return digest.hexdigest()


def _read(path: Path) -> Any:
    """Returns a cache file's content, or None if it is missing or damaged."""
    with suppress(OSError, ValueError):
        return json.loads(_unwritten.get(path) or path.read_text())
    return None


def _write(path: Path, content: object) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_text(path, json.dumps(content))
    except (OSError, UserError):
        _unwritten[path] = json.dumps(content)
