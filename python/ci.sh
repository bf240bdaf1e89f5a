#!/usr/bin/env bash
# Checks the Python package: its lints and types, the wheel under pytest, and `pip install` from a git URL, which sees
# only what is committed. PYTHON_PREFIX may name a conda environment that already has the tools.
#
# It leaves the wheel installed in target/python/with-torch, where the later steps of .ci/run find it, and SciPy too.
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
# One target folder, so that the dependencies are compiled once for both builds.
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$root/target}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

kept=$CARGO_TARGET_DIR/python
rm -rf "$kept"
prefix=${PYTHON_PREFIX:-$kept/tools}
if [ ! -d "$prefix" ]; then
    micromamba create --yes --quiet --prefix "$prefix" --channel conda-forge \
        python=3.12 pip pytorch-cpu=2.13 numpy scipy pandas pytest ruff mypy maturin
    "$prefix/bin/python" -m pip install --quiet jax==0.12.2 expecttest
fi
export PATH=$prefix/bin:$PATH

echo "== lints and types"
cd "$root/python"
ruff format --check .
ruff check .
mypy trifactor
ruff format --check --config pyproject.toml ../.ci/compatibility
ruff check --config pyproject.toml ../.ci/compatibility
mypy ../.ci/compatibility
cargo fmt --check
cargo clippy -- --deny warnings

echo "== the wheel"
maturin build --release --out "$scratch/wheels"
cd "$scratch"
python -m venv --system-site-packages "$kept/with-torch"
"$kept/with-torch/bin/python" -m pip install --quiet --no-index wheels/*.whl
"$kept/with-torch/bin/python" -m pytest --quiet -p no:cacheprovider "$root/python/tests"
"$kept/with-torch/bin/python" "$root/python/examples/soap_step.py" --layers 2 --width 64

echo "== pip install from git, without torch"
git clone --quiet "$root" repository
python -m venv bare
# This tries the packaging, so our own crates need no optimising. Cargo finds the setting above pip's temporary folder.
mkdir .cargo
printf '[profile.release.package]\nhost.opt-level = 0\nkernels-gpu.opt-level = 0\n' >.cargo/config.toml
TMPDIR=$scratch bare/bin/python -m pip install --quiet "git+file://$scratch/repository#subdirectory=python"
bare/bin/python -c 'import numpy, trifactor; assert trifactor.qr(numpy.array([[3.0], [4.0]])).R.tolist() == [[-5.0]]'
