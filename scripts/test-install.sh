#!/usr/bin/env bash
# Installs the package as a user would, from a wheel and from a git URL, each in a new virtual
# environment outside the checkout, and runs the demo there. The git URL gives the last commit.
# PROFILE=dev makes quicker, unoptimised builds.
set -euo pipefail

checkout=$(cd "$(dirname "$0")/.." && pwd)
profile=${PROFILE:-release}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
# With one target folder, the second build reuses the first one's dependencies.
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$checkout/target}
export MATURIN_PEP517_ARGS="--locked --profile $profile"

# Usage: demo_works NAME REQUIREMENT
demo_works() (
  mkdir -p "$scratch/$1/home"
  cd "$scratch/$1"
  python3 -m venv venv
  venv/bin/pip install --quiet --disable-pip-version-check "$2"
  export HOME=$PWD/home
  unset OPENADAPT_FLOW_LEDGER
  venv/bin/python -m openadapt_flow --version
  timeout 300 venv/bin/openadapt-flow demo --out demo --no-open
  test -s demo/index.html
  grep -Eq '"transaction_outcome": ?"VERIFIED"' demo/honest/report.json
  grep -Eq '"transaction_outcome": ?"RECONCILIATION_REQUIRED"' demo/dropped-note/report.json
  echo "The demo works when installed from the $1."
)

cd "$checkout"
.venv/bin/maturin build --locked --profile "$profile" --out "$scratch/dist"
demo_works wheel "$scratch"/dist/openadapt_flow-*-cp310-abi3-*.whl
demo_works repository "git+$(python3 -c 'import pathlib; print(pathlib.Path.cwd().as_uri())')@$(git rev-parse HEAD)"
echo "install: 2 passed, 0 failed"
