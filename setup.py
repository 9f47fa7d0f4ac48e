"""Compile the kernels. Everything else about the package is in pyproject.toml."""

import os
import shutil
import sys
import sysconfig
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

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

# `make asan` and `make fuzz` set their own.
FLAGS = os.environ.get("TEXTEMBED_CFLAGS", "-O3 -g0").split()
if sys.platform == "darwin":
    FLAGS.append("-Dst_mtim=st_mtimespec")  # Its name for the time at which a file was modified.

VECTOR_KERNELS = {"textembed.embedding._means", "textembed.training.embeddings._word2vec"}
# Lets the compiler add floats in any order. -ffast-math would also assume that there is no NaN.
REORDER_SUMS = ["-fassociative-math", "-fno-signed-zeros", "-fno-trapping-math"]
IS_X86 = sysconfig.get_platform().endswith("x86_64")
# The names in embedding/_streaming.pxd. GCC has no portable one for a store that passes the cache by.
# Python.h must come before any system header.
STREAMING = (
    ["-includePython.h", "-includexmmintrin.h", "-DSTREAM_STORE=_mm_stream_ps", "-DSTREAM_FENCE=_mm_sfence"]
    if IS_X86
    else ["-DSTREAM_STORE(to,quad)=memcpy(to,&quad,16)", "-DSTREAM_FENCE()="]
)


def require_compiler() -> None:
    """Checked first, since translating the kernels to C takes a minute."""
    compiler = (os.environ.get("CC") or sysconfig.get_config_var("CC") or "cc").split()[0]
    if not shutil.which(compiler) or not Path(sysconfig.get_path("include"), "Python.h").exists():
        raise SystemExit(NO_COMPILER.format(compiler=compiler))


def with_wide_build(kernel: Extension) -> list[Extension]:
    """A kernel that computes on vectors of floats: portable, and on x86-64 also for AVX2, as NAME_avx2."""
    kernel.extra_compile_args = [*kernel.extra_compile_args, *REORDER_SUMS]
    kernel.define_macros = [("VECTOR_BYTES", "16")]
    if not IS_X86:
        return [kernel]
    source, name = Path(kernel.sources[0]), kernel.name.rpartition(".")[2]
    wide = Extension(
        f"{kernel.name}_avx2",
        # A copy, because an object file is named after its source.
        [shutil.copy2(source, source.with_stem(f"{name}_avx2")).as_posix()],
        define_macros=[("VECTOR_BYTES", "32"), (f"PyInit_{name}", f"PyInit_{name}_avx2")],
        extra_compile_args=[*kernel.extra_compile_args, "-mavx2", "-mfma", "-mprfchw"],
    )
    return [kernel, wide]


def translated(kernels: list[Extension]) -> list[Extension]:
    """The kernels as C, each with its flags."""
    extensions = []
    for kernel in cythonize(kernels, build_dir="build", compiler_directives=DIRECTIVES, quiet=True):
        if kernel.name == "textembed.embedding._gather":
            kernel.extra_compile_args = [*FLAGS, *STREAMING]
        if kernel.name.endswith("_avx2"):
            kernel.extra_compile_args = [*FLAGS, "-mavx2"]
        extensions += with_wide_build(kernel) if kernel.name in VECTOR_KERNELS else [kernel]
    return extensions


require_compiler()
kernels = [
    Extension(".".join(path.with_suffix("").parts), [path.as_posix()], extra_compile_args=FLAGS)
    for path in sorted(Path("textembed").rglob("_[a-z]*.py"))
    if IS_X86 or not path.stem.endswith("_avx2")
]
# Listing the sources or the metadata needs no C, and pip asks for those before it builds.
only_describes = {"sdist", "egg_info", "dist_info"} & set(sys.argv)
setup(
    ext_modules=kernels if only_describes else translated(kernels),
    options={"build_ext": {"parallel": os.cpu_count()}},
)
