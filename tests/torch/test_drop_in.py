"""blender_gs.torch against the float64 oracle, finite differences and gsplat's recorded results."""

import numpy as np
import pytest
import torch

from blender_gs import torch as drop_in
from blender_gs.raster.pipeline import Pipeline
from blender_gs.torch import GaussianRasterizationSettings, GaussianRasterizer
from tests.docs.pages import DOCS, examples
from tests.raster import golden, oracle
from tests.raster.measures import relative_error
from tests.raster.scenes import FIELDS, splats_in_view, tilted_camera

BACKGROUND = (0.2, 0.5, 0.9)
CAMERA = tilted_camera(40, 30)


@pytest.fixture(params=["cpu", "shim", "cuda"])
def device(request, monkeypatch):
    if request.param == "shim":
        from tests.shim.driver import shim_backend

        canvas = drop_in._Canvas(Pipeline(shim_backend(reaches_host=True)))
        monkeypatch.setattr(drop_in, "_canvas_of", lambda _: canvas)
    elif request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("there is no card")
    return request.param.replace("shim", "cpu")


def rasterizer(camera, degree=0, background=BACKGROUND, **options):
    projection = torch.zeros(4, 4)
    projection[0, 0], projection[1, 1] = 2 * camera.fx / camera.width, 2 * camera.fy / camera.height
    projection[2] = torch.tensor([2 * camera.cx / camera.width - 1, 2 * camera.cy / camera.height - 1, 1, 1])
    view = torch.tensor(camera.world_to_camera.T).float()
    tangents = camera.width / 2 / camera.fx, camera.height / 2 / camera.fy
    rest = torch.tensor(background), 1.0, view, view @ projection, degree, torch.tensor(camera.position)
    return GaussianRasterizer(
        GaussianRasterizationSettings(camera.height, camera.width, *tangents, *rest, **options)
    )


def arguments(splats, device="cpu"):
    """The raw parameters, and what the reference's trainer makes of them."""
    raw = {name: torch.tensor(getattr(splats, name), device=device, requires_grad=True) for name in FIELDS}
    return raw, {
        "means3D": raw["positions"],
        "means2D": torch.zeros(len(splats), 3, device=device, requires_grad=True),
        "opacities": raw["opacity_logits"].sigmoid()[:, None],
        "shs": raw["sh"],
        "scales": raw["log_scales"].exp(),
        "rotations": torch.nn.functional.normalize(raw["rotations"]),
    }


def weights(channels=3):
    return torch.tensor(np.random.default_rng(0).normal(size=(channels, CAMERA.height, CAMERA.width)))


def test_the_image_radii_and_gradients_are_the_oracles(device):
    splats = splats_in_view(CAMERA, 70, logits=(-2, 2))
    splats.positions[0] -= 100 * CAMERA.world_to_camera[2, :3].astype(np.float32)
    raw, given = arguments(splats, device)
    draw = rasterizer(CAMERA, splats.sh_degree)
    image, radii = draw(**given)
    draw(**arguments(splats.take(slice(9)), device)[1])  # Another frame comes before the backward pass.
    (image.cpu() * weights()).sum().backward()

    leaves = oracle.leaves(splats)
    seen = oracle.project(leaves, CAMERA)
    seen.centres.retain_grad()
    expected = oracle.blend([seen], CAMERA, BACKGROUND)[..., :3].permute(2, 0, 1)
    (expected * weights()).sum().backward()
    assert (image.cpu() - expected).abs().max() < 5e-3
    for name in FIELDS:
        assert relative_error(raw[name].grad.cpu().numpy(), leaves[name].grad.numpy()) < 5e-3, name
    screen = given["means2D"].grad.cpu()[seen.indices, :2].numpy()
    assert relative_error(screen, seen.centres.grad.numpy() * (20, 15)) < 5e-3
    sigmas, drawn = torch.linalg.eigvalsh(seen.covariances)[:, 1].sqrt(), radii.cpu()[seen.indices]
    assert (radii.dtype, radii[0], draw.markVisible(given["means3D"])[:2].tolist()) == (
        torch.int32,
        0,
        [False, True],
    )
    assert (drawn > 0).sum() > 40
    assert (drawn - 3 * sigmas - 0.5)[drawn > 0].abs().max() < 0.51


@pytest.mark.parametrize("case", golden.CASES)
def test_it_matches_gsplat(case):
    splats, camera, expected, image_gradient, gradients = golden.load_case(case)
    raw, given = arguments(splats)
    image, _ = rasterizer(camera, splats.sh_degree, (0.0, 0, 0))(**given)
    white, _ = rasterizer(camera, splats.sh_degree, (1.0, 1, 1))(**given)
    frame = torch.cat([image, 1 - (white - image)[:1]]).permute(1, 2, 0)
    (frame * torch.tensor(image_gradient)).sum().backward()
    assert np.abs(frame.detach().numpy() - expected).max() < 5e-3
    for name in set(FIELDS) - {"positions"}:  # gsplat's leaves out the share of the SH's direction.
        assert relative_error(raw[name].grad.numpy(), gradients[name]) < 5e-3, name
    by_pixels = given["means2D"].grad[:, :2].numpy() / (camera.width / 2, camera.height / 2)
    assert relative_error(by_pixels, gradients["centres"]) < 5e-3


@pytest.mark.parametrize("name", ["means3D", "opacities", "colors_precomp", "cov3D_precomp"])
def test_given_colours_covariances_and_inverse_depth_by_finite_differences(name):
    # These are so wide that no alpha crosses 1/255 within the frame, which would be a step.
    means = torch.tensor([[0.3, 0, 3, 1], [-0.2, 0.4, 4, 1], [0, -0.3, 5, 1]]).double() @ torch.tensor(
        CAMERA.camera_to_world.T
    )
    given = {
        "means3D": means[:, :3].float(),
        "opacities": torch.tensor([[0.4], [0.6], [0.7]]),
        "colors_precomp": torch.tensor([[-2.0, 0, 1], [3, 0.5, 0], [1, 1, -1]]),
        "cov3D_precomp": torch.tensor([[4.0, 0, 0, 4, 0, 4], [6, 1, -1, 5, 0.5, 7], [9, 0, 0, 9, 0, 6]]),
    }
    draw = rasterizer(CAMERA, antialiasing=True)

    def loss(value):
        image, _, inverse_depth = draw(means2D=None, **given | {name: value})
        return (torch.cat([image, 5 * inverse_depth]) * weights(4)).sum()

    value = given[name].clone().requires_grad_()
    loss(value).backward()
    steps = 0.1 * torch.eye(value.numel()).reshape(-1, *value.shape)
    with torch.no_grad():
        slopes = np.array([(loss(value + step) - loss(value - step)) / 0.2 for step in steps])
    assert relative_error(value.grad.flatten().numpy(), slopes) < 0.02


def test_one_splat_gives_its_own_colour_and_inverse_depth():
    mean = torch.tensor(CAMERA.camera_to_world @ (0, 0, 4, 1)).float()[None, :3]
    shape = {"scales": torch.full((1, 3), 99.0), "rotations": torch.tensor([[1.0, 0, 0, 0]])}
    image, _, inverse_depth = rasterizer(CAMERA, antialiasing=False)(
        mean, None, torch.tensor([[0.5]]), colors_precomp=torch.tensor([[-1.0, 0, 7]]), **shape
    )
    assert image[:, 15, 20].tolist() == pytest.approx([-0.4, 0.25, 3.95], abs=5e-3)
    assert inverse_depth[0, 15, 20].item() == pytest.approx(0.125, rel=2e-3)


def test_no_splats_give_the_background_and_wrong_arguments_are_named():
    given = arguments(splats_in_view(CAMERA, 5).take([]))[1]
    image, radii = rasterizer(CAMERA)(**given)
    image.sum().backward()
    assert (image[:, 0, 0].tolist(), len(radii)) == (pytest.approx(BACKGROUND), 0)
    with pytest.raises(ValueError, match="either shs or"):
        rasterizer(CAMERA)(**given | {"shs": None})
    with pytest.raises(ValueError, match="either scales"):
        rasterizer(CAMERA)(**given | {"rotations": None})


def test_the_documented_loop_fits_its_picture():
    exec(examples((DOCS / "reference/torch.md").read_text(encoding="utf-8")), names := {})
    assert names["loss"] < 0.01
