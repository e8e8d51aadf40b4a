#!/usr/bin/env bash
# Finds Go (1.21 or later) and the .NET 8 SDK for `make test-bindings`, and prints each one's path.
# One on PATH is used. Otherwise it is installed under .cache, from conda-forge.
#
#     scripts/install-toolchains.sh [go] [dotnet]
set -euo pipefail
cd "$(dirname "$0")/.."

suits() {
    case $1 in
        go) [[ $(GOTOOLCHAIN=local "$2" env GOVERSION 2>/dev/null) =~ ^go1\.([0-9]+) ]] && ((BASH_REMATCH[1] >= 21)) ;;
        dotnet) [[ $'\n'$("$2" --list-sdks 2>/dev/null) == *$'\n8.'* ]] ;;
    esac
}

provide() {
    local tool=$1 package=$2 cached=$PWD/.cache/$1/$3 candidate
    for candidate in "$(command -v "$tool" || true)" "$cached"; do
        if [[ -x $candidate ]] && suits "$tool" "$candidate"; then
            echo "$candidate"
            return
        fi
    done
    if ! command -v micromamba >/dev/null; then
        echo "No suitable $tool was found. Put $4 on PATH, or install micromamba so that this script can fetch it." >&2
        exit 1
    fi
    # What is there is unusable, such as the remains of an interrupted install.
    rm -rf ".cache/$tool"
    micromamba create --quiet --yes --prefix "$PWD/.cache/$tool" --override-channels -c conda-forge "$package" >&2
    if ! suits "$tool" "$cached"; then
        echo "$cached was installed, but does not run. Put $4 on PATH." >&2
        exit 1
    fi
    echo "$cached"
}

(($#)) || set -- go dotnet
for tool; do
    case $tool in
        go) provide go go-nocgo bin/go "Go 1.21 or later" ;;
        dotnet) provide dotnet dotnet-sdk=8 lib/dotnet/dotnet "the .NET 8 SDK" ;;
        *)
            echo "usage: $0 [go] [dotnet]" >&2
            exit 2
            ;;
    esac
done
