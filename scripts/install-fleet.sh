#!/usr/bin/env bash
# Installs what `make test-fleet` needs and this machine lacks: PostgreSQL from Debian, and Temporal's command
# from conda-forge, under .cache. It starts nothing.
set -euo pipefail
cd "$(dirname "$0")/.."

scripts/install-servers.sh postgresql
if ! command -v temporal >/dev/null && [[ ! -x .cache/temporal/bin/temporal ]]; then
    if ! command -v micromamba >/dev/null; then
        echo "Put Temporal's command, temporal, on PATH, or install micromamba so that this script can fetch it." >&2
        exit 1
    fi
    micromamba create --quiet --yes --prefix "$PWD/.cache/temporal" --override-channels -c conda-forge temporalio-cli
fi
