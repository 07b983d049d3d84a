from benchmarks import film
from blender_gs.formats.ply import write_ply
from tests.synthetic import write_rendered_capture


def test_each_section_reports_on_the_model_that_made_the_photos(tmp_path):
    write_ply(tmp_path / "splats.ply", write_rendered_capture(tmp_path / "capture"))
    arguments = [
        tmp_path / "splats.ply",
        tmp_path / "capture",
        "--views=1",
        "--frame",
        32,
        18,
        "--device=cpu",
    ]
    rows = {(row["section"], row["name"]): row for row in film.main(list(map(str, arguments)))}
    assert rows["small", "16 default"]["psnr"] > 45 > rows["small", "16 plain"]["psnr"]
    assert rows["popping", "by centres"]["rms_levels"] > 2 * rows["popping", "per pixel"]["rms_levels"]
    assert rows["blur", "64 samples"]["psnr"] > rows["blur", "8 samples"]["psnr"]
    assert rows["costs", "plain"]["of_plain"] == 1
