"""Runs Slang's compiler, which PyPI has only as a library inside slangpy."""

import argparse
import ctypes
import json
import os
import sys
from importlib.metadata import files
from pathlib import Path
from typing import Any

from .paths import INCLUDE_FOLDERS, PACKAGE


def translate(source: Path, language: str = "wgsl") -> dict[str, str]:
    """A shader for each entry point, by its name. Slang also writes `metal` and `hlsl`."""
    path = next(file for file in files("slangpy") or () if "slang-compiler" in file.name)
    library = ctypes.CDLL(str(path.locate()))

    def call(name: str, result: Any, *arguments: object) -> Any:
        library_function = getattr(library, name)
        library_function.restype = result
        value = library_function(*arguments)
        return ctypes.c_void_p(value) if result is ctypes.c_void_p else value

    handle, text, number = ctypes.c_void_p, ctypes.c_char_p, ctypes.c_int
    includes = [f"-I{folder}" for folder in (PACKAGE / "gpu", *INCLUDE_FOLDERS)]
    arguments = [*includes, "-target", language, str(source)]
    request = call("spCreateCompileRequest", handle, call("spCreateSession", handle, None))
    words = (text * len(arguments))(*map(os.fsencode, arguments))
    if call("spProcessCommandLineArguments", number, request, words, len(words)) or call(
        "spCompile", number, request
    ):
        raise RuntimeError(call("spGetDiagnosticOutput", text, request).decode(errors="replace"))
    program, shaders = call("spGetReflection", handle, request), {}
    for index in range(call("spReflection_getEntryPointCount", number, program)):
        entry = call("spReflection_getEntryPointByIndex", handle, program, ctypes.c_uint64(index))
        name = call("spReflectionEntryPoint_getName", text, entry).decode()
        if language == "metal":  # which has one file for all entry points
            code = call("spGetCompileRequestCode", text, request, ctypes.byref(ctypes.c_size_t()))
        else:
            code = call("spGetEntryPointSource", text, request, index)
        shaders[name] = code.decode()
    return shaders


def main() -> None:
    parser = argparse.ArgumentParser(description="Translate a Slang file into a JSON object of WGSL shaders.")
    parser.add_argument("source", type=Path)
    parser.add_argument("output", type=Path)
    arguments = parser.parse_args()
    try:
        arguments.output.write_text(json.dumps(translate(arguments.source)))
    except RuntimeError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
