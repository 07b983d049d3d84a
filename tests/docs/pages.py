"""Reading the manual's pages."""

import re
from pathlib import Path

DOCS = Path(__file__).parents[2] / "docs"


def sections(name):
    """The text under each second-level heading, and under "" that before the first."""
    start, *parts = re.split(r"^## (.*)\n", (DOCS / name).read_text(encoding="utf-8"), flags=re.MULTILINE)
    return {"": start, **dict(zip(parts[::2], parts[1::2], strict=True))}


def examples(text):
    return "\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL))


def signatures(text, prefix=""):
    """The parameters of each `name(a, b)` that begins a cell or a line, or follows another."""
    found = re.findall(rf"(?:^|^\| |, )`{prefix}(\w+)\(([\w, *]*)\)`", text, re.MULTILINE)
    return {name: [word for word in words.split(", ") if word] for name, words in found}
