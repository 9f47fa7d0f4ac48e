#!/bin/sh
# Install gensim, a reference for word vectors, with the Python given: tools/install_gensim.sh PYTHON
#
# Its last release has no wheel for Python 3.14, and the C in its source archive is too old to compile there.
# Without that C, its build translates the same Cython anew.
set -eu
python=$1
folder=$(mktemp -d)
trap 'rm -r "$folder"' EXIT
"$python" -m pip download -q --no-deps --no-binary gensim -d "$folder" 'gensim==4.4.*'
tar xf "$folder"/gensim-*.tar.gz -C "$folder" --strip-components 1
find "$folder/gensim" \( -name '*.c' -o -name '*.cpp' \) -delete
# The archive lacks the source of this one module, for edit distances, which nothing here uses.
echo 'FastSS = editdist = None' > "$folder/gensim/similarities/fastss.pyx"
"$python" -m pip install -q "$folder"
