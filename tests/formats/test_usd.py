"""USD against Pixar's own schema classes, and against stages that are written out by hand."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from blender_gs.core.errors import UserError
from blender_gs.core.splats import sigmoid
from blender_gs.formats.splat_files import read_splats, write_splats
from tests.formats.compare import assert_close, scene

pytest.importorskip("pxr")


def stage(tmp_path, body, header="", name="a.usda"):
    (tmp_path / name).write_text(f"#usda 1.0\n(\n{header}\n)\n{body}")
    return tmp_path / name


def prim(*lines, name="Splats"):
    return f'def ParticleField3DGaussianSplat "{name}" {{\n' + "\n".join(lines) + "\n}\n"


@pytest.mark.parametrize("suffix", [".usdc", ".USDZ", ".usda", ".usd"])
def test_pixars_library_reads_what_we_write(tmp_path, suffix):
    from pxr import Usd, UsdGeom, UsdValidation, UsdVol

    splats, path = scene(count=20, degree=2, antialiased=True), tmp_path / f"мой 庭{suffix}"
    write_splats(path, splats)
    opened = Usd.Stage.Open(str(path))
    assert (UsdGeom.GetStageUpAxis(opened), UsdGeom.GetStageMetersPerUnit(opened)) == ("Y", 1)
    (field,) = map(UsdVol.ParticleField3DGaussianSplat, opened.GetDefaultPrim().GetChildren())
    assert np.array_equal(field.GetPositionsAttr().Get(), splats.positions * (1, -1, -1))
    assert np.allclose(field.GetScalesAttr().Get(), np.exp(splats.log_scales))
    assert np.allclose(field.GetOpacitiesAttr().Get(), sigmoid(splats.opacity_logits))
    assert field.GetRadianceSphericalHarmonicsDegreeAttr().Get() == 2
    sh = np.reshape(field.GetRadianceSphericalHarmonicsCoefficientsAttr().Get(), (20, 9, 3))
    assert np.array_equal(sh[:, :4], splats.sh[:, :4] * [[1], [-1], [-1], [1]])  # 1, y, z and x
    turns = Rotation.from_quat([[*each.imaginary, each.real] for each in field.GetOrientationsAttr().Get()])
    flip, ours = np.diag([1, -1, -1]), Rotation.from_quat(splats.rotations, scalar_first=True)
    assert np.allclose(np.abs(turns.as_matrix()), np.abs(flip @ ours.as_matrix()), atol=1e-5)
    validators = UsdValidation.ValidationRegistry().GetOrLoadAllValidators()
    assert not [each.GetMessage() for each in UsdValidation.ValidationContext(validators).Validate(opened)]
    assert_close(back := read_splats(path), splats)
    assert back.antialiased


def test_axes_units_and_transforms_are_the_stages(tmp_path):
    splat = prim("point3h[] positionsh = [(0, 100, 200)]", "float3[] scales = [(10, 20, 30)]")
    move = 'double3 xformOp:translate = (50, 0, 0)\nuniform token[] xformOpOrder = ["xformOp:translate"]\n'
    hidden = prim('token visibility = "invisible"', "point3f[] positions = [(0, 0, 0)]", name="Hidden")
    hidden += prim('uniform token purpose = "proxy"', "point3f[] positions = [(0, 0, 0)]", name="Proxy")
    # With no metersPerUnit, a stage is in centimetres.
    splats = read_splats(stage(tmp_path, f'def Xform "A" {{\n{move}{splat}{hidden}}}', 'upAxis = "Z"'))
    assert np.allclose(splats.positions, [(0.5, -2, 1)])
    axes = Rotation.from_quat(splats.rotations[0], scalar_first=True).as_matrix() * np.exp(splats.log_scales)
    assert np.allclose(axes @ axes.T, np.diag([0.1, 0.3, 0.2]) ** 2, atol=1e-6)


def test_arrays_of_other_lengths_follow_the_schema(tmp_path):
    lines = (
        "point3f[] positions = [(1, 0, 0), (2, 0, 0)]",
        "point3h[] positionsh = [(9, 9, 9)]",
        "float[] opacities = [0.25, 0.5, 0.75]",
        "float3[] scales = [(5, 5, 5)]",
        "float3[] radiance:sphericalHarmonicsCoefficients = [(1, 1, 1), (1, 1, 1)]",  # too few for degree 3
    )
    notes = []
    splats = read_splats(stage(tmp_path, prim(*lines), "metersPerUnit = 1"), notes.append)
    assert splats.positions[:, 0].tolist() == [1, 2]
    assert np.allclose(sigmoid(splats.opacity_logits), [0.25, 0.5])
    assert (splats.sh_degree, splats.sh.any(), splats.log_scales.any(), len(notes)) == (0, False, False, 2)


def test_a_stage_reaches_only_files_in_its_folder(tmp_path):
    (inner := tmp_path / "inner").mkdir()
    for folder in (tmp_path, inner):
        write_splats(folder / "other.usdc", scene(count=5))
    assert len(read_splats(stage(inner, 'def "A" (references = @./other.usdc@) {}'))) == 5
    for target, message in (("../other.usdc", "outside its folder"), ("./gone.usdc", "gone.usdc")):
        with pytest.raises(UserError, match=message):
            read_splats(stage(inner, f'def "A" (references = @{target}@) {{}}', name=f"{len(target)}.usda"))
    with pytest.raises(UserError, match="holds no visible"):
        read_splats(stage(inner, 'def Cube "A" {}', name="cube.usda"))
