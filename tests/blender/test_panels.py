"""What the side panel says, and that everything in it explains itself."""

from types import SimpleNamespace

import bpy
import pytest

from blender_gs.core.progress import Device
from blender_gs.jobs import live
from blender_gs.operators import background, titles
from blender_gs.raster import backends
from blender_gs.raster.cards import survey
from blender_gs.raster.cards.card import Card
from blender_gs.raster.cards.examiner import Listing
from blender_gs.scene import preferences
from blender_gs.scene.training import training_device
from tests.blender.layouts import CLASSES, drawing, operator_named, side_panel
from tests.blender.trainings import begin_training, finish_jobs

OPERATORS = [cls for cls in CLASSES if issubclass(cls, bpy.types.Operator)]


def test_every_operator_property_and_choice_has_a_tooltip(addon):
    types = [operator_named(cls.bl_idname).get_rna_type() for cls in OPERATORS]
    silent = [rna.identifier for rna in types if len(rna.description.split()) < 3]
    types += [
        cls.bl_rna for cls in CLASSES if issubclass(cls, bpy.types.PropertyGroup | bpy.types.AddonPreferences)
    ]
    for rna in types:
        for prop in (prop for prop in rna.properties if prop.is_runtime and not prop.is_hidden):
            name = f"{rna.identifier}.{prop.identifier}"
            silent += [name] * (not prop.description)
            silent += [
                f"{name}.{item.identifier}"
                for item in getattr(prop, "enum_items", ())
                if not item.description
            ]
    assert not silent, " ".join(silent)


@pytest.mark.parametrize("state", ["empty", "imported", "training"])
def test_every_disabled_button_says_why(scene, state, request):
    if state != "empty":
        request.getfixturevalue("root")
    if state == "training":
        request.getfixturevalue("interface")
        begin_training(request.getfixturevalue("commands"))
    disabled = [operator for cls in OPERATORS if not (operator := operator_named(cls.bl_idname)).poll()]
    assert disabled
    for operator in disabled:
        with pytest.raises(RuntimeError, match=r"poll\(\) [A-Z]"):
            operator()


def test_the_panel_reads_as_the_workflow_with_the_rest_folded(root):
    bpy.ops.gs.train()
    folded, unfolded = side_panel(), side_panel(unfolded=True)
    steps = ["gs.relink_capture", "gs.train", "gs.continue_training", "gs.camera_path", "render.render"]
    assert sorted(steps, key=folded.operators.index) == steps
    assert {"preset", "hold_out", "sh_degree", "strength"} <= set(unfolded.properties) - set(
        folded.properties
    )
    assert {"gs.level", "gs.setup_shot", "gs.evaluate"} <= set(unfolded.operators) - set(folded.operators)


def test_the_panel_has_a_dozen_training_settings_and_any_other_that_is_set(root):
    names = set(root.gs_training.bl_rna.properties.keys()) - {"name", "rna_type"}
    assert 10 <= len(names & set(side_panel(unfolded=True).properties)) <= 13
    hidden = names - set(side_panel(unfolded=True).properties) - {"background_color"}
    for name in hidden:
        setattr(root.gs_training, name, getattr(root.gs_training, name))
    assert hidden <= set(side_panel().properties)
    for name in hidden:
        bpy.ops.gs.reset_training_setting(name=name)
    assert not hidden & set(side_panel().properties)


def test_long_warnings_are_folded_but_for_the_last_and_errors_never(root, monkeypatch):
    said = [("CANCEL", "broken " * 50), ("ERROR", "unused " * 50), ("ERROR", "The result is poor.")]
    monkeypatch.setattr(background, "messages", [background.Message(titles.TRAINING, *each) for each in said])
    text = side_panel().text
    assert (text.count("broken"), text.count("unused"), "The result is poor." in text) == (50, 0, True)
    assert side_panel(unfolded=True).text.count("unused") == 50


def test_the_preferences_name_the_device_and_offer_diagnostics(scene):
    choices = bpy.context.preferences.addons["blender_gs"].preferences
    with drawing() as layout:
        type(choices).draw(SimpleNamespace(layout=layout, bl_rna=choices.bl_rna, device="auto"), bpy.context)
    assert layout.drawn.text.startswith("Training uses the ")
    assert layout.drawn.operators == ["gs.copy_diagnostics"]


def test_the_preferences_choose_among_several_cards(monkeypatch):
    cards = [Card("gpu", number, name, "1") for number, name in enumerate(("Iris", "Radeon"))]
    monkeypatch.setattr(survey, "listing", lambda kind: Listing(cards if kind == "gpu" else []))
    choices = bpy.context.preferences.addons["blender_gs"].preferences
    try:
        choices.device = "gpu"
        assert preferences.device() == "gpu"
        choices.card = "1"
        assert preferences.device() == "gpu:1"
        choices.device = "cuda"
        assert preferences.device() == "cuda"
    finally:
        choices.device = "auto"


def test_the_panel_says_why_the_cpu_trains(root, commands, interface, monkeypatch):
    backend = backends.open_backend("cpu")
    reason = backend.reason = "The NVIDIA driver is too old."
    monkeypatch.setattr(training_device, "shared_backend", lambda _: backend)
    assert f"on the CPU {reason}" in side_panel().text
    begin_training(commands)
    assert f"On the CPU {reason}" in side_panel().text
    live.current.begin(Device("cpu", "CPU", "The worker knows better."))
    assert "On the CPU The worker knows better." in side_panel().text
    bpy.ops.gs.stop()
    finish_jobs()
