"""Turn a splat file into another format, chosen by the ending of its name."""

import argparse
from typing import TYPE_CHECKING, Any

from ..core.files import size_text
from ..core.progress import Observer
from .options import add_splats, at_least, path

if TYPE_CHECKING:
    from ..core.splats import Splats
    from ..formats.page import Presentation


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_splats(parser)
    add = parser.add_argument
    add(
        "output",
        type=path,
        help=".ply, .compressed.ply, .splat, .spz, .sog, meta.json, lod-meta.json, .glb, .gltf, .usdc, "
        ".usdz or .html",
    )
    add("--sh-degree", type=int, choices=range(4), default=3, help="leave out the SH above this degree")
    add("--max-splats", type=at_least(1), metavar="N", help="merge those that add least to the picture")
    add("--flip", action="store_true", help="turn half round X, as SPZ files to and from SuperSplat need")
    add("--no-sky", action="store_true", help="leave out the far dome of splats that stands for the sky")
    add("--keep-origin", action="store_true", help="write a geo-referenced scene's true coordinates")


def run(options: argparse.Namespace, observer: Observer) -> dict[str, Any]:
    from ..formats.cameras_json import read_cameras
    from ..formats.splat_files import format_of, read_splats, write_splats
    from ..framing.presentation import orbiting
    from ..training.runs.run_folder import cameras_beside, splat_file

    chosen = format_of(options.output)
    file = splat_file(options.splats, observer.note)
    splats = read_splats(file, observer.note)
    if options.no_sky:
        splats = splats.without_sky()
    if options.max_splats:
        from ..editing.ranking import reduced

        splats = reduced(splats, options.max_splats)
    splats = splats.with_sh_degree(min(splats.sh_degree, options.sh_degree))

    def present(written: "Splats") -> "Presentation":
        # A run knows where its photos were taken from, and so which way is up.
        cameras = None if options.flip else cameras_beside(file)
        return orbiting(written, list(read_cameras(cameras).values()) if cameras else ())

    size = write_splats(
        options.output,
        splats,
        observer.note,
        keep_origin=options.keep_origin,
        flip=options.flip,
        present=present,
    )
    return {
        "path": str(options.output),
        "format": chosen.name,
        "splats": len(splats),
        "sh_degree": min(splats.sh_degree, chosen.most_sh_degree),
        "bytes": size,
    }


def describe(result: dict[str, Any]) -> str:
    return f"Wrote {result['splats']:,} splats to {result['path']} ({size_text(result['bytes'])})"
