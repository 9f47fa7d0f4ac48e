#!/bin/sh
# Text to tokens to IDs to X, and then rows that mean something. It works in a temporary folder.
set -eu
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cp -R sample_corpora "$folder"
cd "$folder"
unset TEXTEMBED_VOCAB

show() {
    printf '\n%s\n$ textembed %s\n' "$1" "$2"
    eval "textembed $2 --format table"
}

show "1. Text becomes tokens, and each token has an ID." 'encode "the ring fell"'
show "2. Each ID picks a row (E), each position adds one (P): X = E + P." 'embed "the ring fell" --dim 8 --show E,P,X'
show "3. Those rows were random. Training on a few stories gives them meaning." \
    'train-embed sample_corpora/stories -o tales'
show "4. Words that keep the same company now have rows that point the same way." 'neighbors king -m tales -k 5'
