#!/usr/bin/env bash
# Builds C and C++ programs against an unpacked archive of `cargo xtask dist`, as docs/c.md says to.
#
#     c/ci.sh FOLDER
#
# CUDA_HOME may name a CUDA toolkit. Otherwise the runtime's headers and library come from conda-forge.
set -euo pipefail

unpacked=$(cd "$1" && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

export PKG_CONFIG_PATH=$unpacked/lib/pkgconfig
flags=(-Wall -Wextra -Werror $(pkg-config --cflags --libs trifactor) "-Wl,-rpath,$(pkg-config --variable=libdir trifactor)")

echo "== the manual's C program"
awk '$0 == "```c" { inside = 1; next } inside && /^```/ { exit } inside' "$unpacked/docs/c.md" >line.c
cc -std=c99 -pedantic line.c "${flags[@]}" -o line
./line | tee fit.txt
grep --quiet --line-regexp 'y = 1.000 + 2.000 x' fit.txt

echo "== the symbols that the library exports"
nm --dynamic --defined-only "$unpacked/lib/libtrifactor.so" | awk '$3 !~ /^trifactor_/ { print; found = 1 } END { exit found }'

echo "== the CUDA C++ example"
if [ -z "${CUDA_HOME:-}" ]; then
    micromamba create --yes --quiet --prefix "$scratch/cuda" --channel conda-forge --no-deps \
        cuda-{cudart-dev,cudart-static,crt-dev}_linux-64=12.9
    CUDA_HOME=$scratch/cuda/targets/x86_64-linux
fi
c++ "$unpacked/examples/cuda.cpp" "${flags[@]}" -isystem "$CUDA_HOME/include" -L"$CUDA_HOME"/{lib,lib64} \
    -lcudart_static -ldl -lpthread -lrt -o cuda_example
if "$unpacked/trifactor" --n 1 --device cuda >/dev/null 2>&1; then
    ./cuda_example
else
    echo "== compiled and linked, but not run: there is no GPU"
fi
