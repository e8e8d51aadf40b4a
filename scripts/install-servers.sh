#!/usr/bin/env bash
# Installs what `cargo test -p oaf-records --features server-tests` needs and this machine lacks:
# PostgreSQL, MariaDB and OpenSSL from Debian, and the fhirsnake FHIR server from PyPI.
# With the argument `postgresql`, only that.
# It starts nothing: the tests run their own servers on loopback, in temporary folders.
set -euo pipefail
cd "$(dirname "$0")/.."

packages=()
compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null || command -v initdb >/dev/null ||
    packages+=(postgresql)
if [[ ${1:-} != postgresql ]]; then
    command -v mariadb-install-db >/dev/null || packages+=(mariadb-server-core)
    command -v mariadb >/dev/null || packages+=(mariadb-client-core)
fi
command -v openssl >/dev/null || packages+=(openssl)
python3 -c 'import ensurepip' 2>/dev/null || packages+=(python3-venv)

if ((${#packages[@]})); then
    if ! command -v apt-get >/dev/null; then
        echo "Install these, then run this again: ${packages[*]}" >&2
        exit 1
    fi
    as_root=(env DEBIAN_FRONTEND=noninteractive)
    ((EUID == 0)) || as_root=(sudo "${as_root[@]}")
    "${as_root[@]}" apt-get update -qq
    if [[ " ${packages[*]} " == *" postgresql "* && ! -e /etc/postgresql-common/createcluster.conf ]]; then
        # Otherwise Debian creates a cluster of its own and starts it.
        "${as_root[@]}" apt-get install -qq -y --no-install-recommends postgresql-common
        echo 'create_main_cluster = false' | "${as_root[@]}" tee -a /etc/postgresql-common/createcluster.conf
    fi
    "${as_root[@]}" apt-get install -qq -y --no-install-recommends "${packages[@]}"
fi

[[ ${1:-} != postgresql ]] || exit 0
fhir="${CARGO_TARGET_DIR:-target}/fhirsnake"
if ! "$fhir/bin/python" -c 'import fhirsnake, uvicorn' 2>/dev/null; then
    python3 -m venv "$fhir"
    "$fhir/bin/pip" install --quiet fhirsnake==1.1.0
fi
