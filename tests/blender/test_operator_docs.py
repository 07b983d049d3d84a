"""docs/reference/python.md's list of operators, and its example."""

import bpy
import numpy as np

from blender_gs.core.splats import sigmoid
from blender_gs.formats.splat_files import read_splats, write_splats
from tests.blender.helpers import blobs
from tests.docs.pages import examples, sections, signatures

TEXT = sections("reference/python.md")["In Blender"]
FOR_THE_DIALOG = {"file_format"}


def test_the_page_has_each_operator_with_its_parameters(addon):
    documented = signatures(TEXT, r"gs\.")
    for name in dir(bpy.ops.gs):
        rna = getattr(bpy.ops.gs, name).get_rna_type()
        options = getattr(bpy.types.Operator.bl_rna_get_subclass_py(rna.identifier), "bl_options", ())
        if "INTERNAL" not in options:
            listed = set(documented.pop(name))
            shown = {each.identifier for each in rna.properties if not each.is_hidden} - FOR_THE_DIALOG
            assert shown <= listed <= set(rna.properties.keys()), name
            choices = (getattr(rna.properties[each], "enum_items", ()) for each in listed)
            assert all(f'`"{item.identifier}"`' in TEXT for items in choices for item in items), name
    assert not documented


def test_the_example_runs_in_a_folder_of_any_name(scene, tmp_path, monkeypatch):
    (folder := tmp_path / "мой 庭 e\u0301").mkdir()
    monkeypatch.chdir(folder)
    write_splats("scene.sog", blobs(count=200))
    exec(examples(TEXT), {})
    opaque = np.count_nonzero(sigmoid(read_splats("scene.sog").opacity_logits) >= 0.1)
    assert len(read_splats("opaque.spz")) == opaque < 200
    assert scene.camera.constraints
    bpy.ops.gs.export_splats(filepath="~scan.ply")
    assert len(read_splats("~scan.ply")) == opaque
