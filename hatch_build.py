"""Build vidcheck's C routines into the wheel, or in place for an editable install, where a compiler can."""

import runpy
import subprocess
import sysconfig
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class CompileHook(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        build = runpy.run_path(str(Path(self.root, "vidcheck/media/native/build.py")))
        library = build["library_path"]()
        try:
            build["compile_library"](library)
        except (OSError, subprocess.CalledProcessError) as error:
            self.app.display_warning(f"vidcheck's C routines were not built, so it will be slower: {error}")
            return
        if version != "editable":
            # It is loaded through ctypes, so it suits any Python on this kind of machine.
            build_data["tag"] = f"py3-none-{sysconfig.get_platform().replace('-', '_').replace('.', '_')}"
            build_data["pure_python"] = False
            build_data["force_include"][str(library)] = f"vidcheck/media/native/{library.name}"
