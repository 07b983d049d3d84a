"""The messages that troubleshooting.md quotes are the product's."""

import ast
import re

from kernel_build.paths import PACKAGE
from tests.docs.pages import DOCS


def test_each_quoted_message_is_in_the_source():
    nodes = (node for path in PACKAGE.rglob("*.py") for node in ast.walk(ast.parse(path.read_bytes())))
    texts = "\n".join(
        node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)
    )
    quotes = re.findall(r'"(.+?)"', (DOCS / "guide/troubleshooting.md").read_text(encoding="utf-8"))
    assert len(quotes) > 20
    assert not [part for quote in quotes for part in quote.split("…") if part.strip() not in texts]
