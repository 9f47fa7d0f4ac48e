#!/bin/sh
# Run Python on a build of the kernels with AddressSanitizer and UBSan:
#
#   tools/sanitized.sh asan PYTHON ARGUMENT...   compiled by GCC, in build/asan
#   tools/sanitized.sh fuzz PYTHON ARGUMENT...   compiled by Clang with libFuzzer's coverage, in build/fuzz
set -eu
kind=$1 python=$2
shift 2
flags="-O1 -g1 -fno-omit-frame-pointer -fsanitize=address,undefined -fno-sanitize-recover=all"
if [ "$kind" = fuzz ]; then
    compiler=clang
    flags="$flags -fsanitize=fuzzer-no-link"
else
    compiler=gcc
fi
if [ "$(uname)" != Linux ] || ! command -v $compiler >/dev/null; then
    echo "make $kind needs Linux and $compiler. On Debian and Ubuntu: sudo apt install $compiler" >&2
    exit 1
fi
cache=$(command -v ccache || true)
CC="$cache $compiler" LDSHARED="$compiler -shared" TEXTEMBED_CFLAGS=$flags \
    "$python" setup.py -q build --build-lib "build/$kind/lib" --build-temp "build/$kind/objects"

if [ "$kind" = fuzz ]; then
    runtime=$("$python" -c 'import atheris; print(atheris.path())')/asan_with_fuzzer.so
else
    runtime="$(gcc -print-file-name=libasan.so) $(gcc -print-file-name=libubsan.so)"
fi
# The C++ library must be there from the start, or an exception in a reference library aborts the process.
export LD_PRELOAD="$runtime libstdc++.so.6"
# Python's own allocator would hide overruns of small objects, and what it keeps until exit is no leak.
export PYTHONMALLOC=malloc
export ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1:malloc_context_size=2:quarantine_size_mb=64
export UBSAN_OPTIONS=print_stacktrace=1
# The sanitized package comes before the checkout's, in child processes too.
export PYTHONSAFEPATH=1 PYTHONPATH="$PWD/build/$kind/lib:$PWD/tests:$PWD" TEXTEMBED_SANITIZED=1
# pytest's own setting would put the checkout first again.
export PYTEST_ADDOPTS="-o pythonpath= ${PYTEST_ADDOPTS:-}"
exec "$python" "$@"
