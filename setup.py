"""Compile the kernels. Everything else about the package is in pyproject.toml."""

import os
import shutil
import sysconfig
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

NO_COMPILER = """textembed compiles its kernels, and the C compiler {compiler!r} or Python's headers are missing.
  Debian, Ubuntu:  sudo apt install build-essential python3-dev
  Fedora:          sudo dnf install gcc python3-devel
  macOS:           xcode-select --install
  Windows:         use WSL, and install as on Ubuntu"""

DIRECTIVES = {
    "language_level": 3,
    "boundscheck": False,
    "wraparound": False,
    "initializedcheck": False,
    "cdivision": True,
    "auto_pickle": False,
    "binding": False,
}


class BuildKernels(build_ext):
    def run(self) -> None:
        compiler = (os.environ.get("CC") or sysconfig.get_config_var("CC") or "cc").split()[0]
        if not shutil.which(compiler) or not Path(sysconfig.get_path("include"), "Python.h").exists():
            raise SystemExit(NO_COMPILER.format(compiler=compiler))
        self.parallel = self.parallel or os.cpu_count()
        super().run()


kernels = [
    Extension(f"textembed.kernels.{path.stem}", [path.as_posix()], extra_compile_args=["-O3", "-g0"])
    for path in sorted(Path("textembed/kernels").glob("[!_]*.py"))
]
setup(
    ext_modules=cythonize(kernels, build_dir="build", compiler_directives=DIRECTIVES, quiet=True),
    cmdclass={"build_ext": BuildKernels},
)
