import re

import pytest

from blender_gs.cli.commands import COMMANDS, parse
from tests.docs.pages import sections

PAGE = sections("reference/command-line.md")


def test_every_command_has_a_section():
    assert PAGE.keys() == {"", *COMMANDS}


@pytest.mark.parametrize("command", COMMANDS)
def test_a_section_names_the_options_of_its_command_and_no_others(command, capsys):
    with pytest.raises(SystemExit):
        parse([command, "--help"])
    heads = re.findall(r"^  (-\S.*?)(?:  |$)", capsys.readouterr().out, re.MULTILINE)
    real = set(re.findall(r"(?<!\S)--?\w[\w-]*", " ".join(heads)))
    rows = " ".join(re.findall(r"^\|.*", PAGE[""] + PAGE[command], re.MULTILINE))
    negated = {f"--no-{name}" for name in re.findall(r"`--([\w-]+)` ±", rows)}
    assert set(re.findall(r"`(--?\w[\w-]*)", rows)) | negated == real


def test_the_examples_parse():
    lines = re.findall(r"^    blender-gs (.*)", "".join(PAGE.values()), re.MULTILINE)
    assert {parse(line.split()).command for line in lines} == set(COMMANDS.values())
