#!/usr/bin/env bash
# Windows and macOS code, from Linux. The first use installs a Rust with their standard libraries under .cache.
#
#     scripts/cross.sh lint     clippy on the desktop drivers for both systems, and actionlint on the workflow
#     scripts/cross.sh wine     builds the relay and the test form for Windows, into .cache/wine
#     scripts/cross.sh cargo …  that toolchain's cargo
set -euo pipefail
cd "$(dirname "$0")/.."

# The compiler and each standard library must be of exactly one version.
version=1.96.0
targets=(x86_64-pc-windows-msvc aarch64-apple-darwin)
toolchain=$PWD/.cache/cross

if [[ ! -e $toolchain/$version ]]; then
    if ! command -v micromamba >/dev/null; then
        echo "Install micromamba, so that this script can fetch Rust for Windows and macOS." >&2
        exit 1
    fi
    packages=(rust rust-src "${targets[@]/#/rust-std-}")
    rm -rf "$toolchain"
    micromamba create --quiet --yes --prefix "$toolchain" --override-channels -c conda-forge \
        "${packages[@]/%/=$version}" actionlint
    touch "$toolchain/$version"
fi
export PATH=$toolchain/bin:$PATH CARGO_TARGET_DIR=$PWD/.cache/cross-target
# conda-forge's Rust would look for conda's own C compiler.
export "CARGO_TARGET_$(uname -m | tr '[:lower:]' '[:upper:]')_UNKNOWN_LINUX_GNU_LINKER=cc"

lint() {
    for target in "${targets[@]}"; do
        cargo clippy --locked -p oaf-desktop --all-targets --target "$target" -- -D warnings
    done
    actionlint .github/workflows/*.yml
}

# MinGW can link here and MSVC cannot, but its standard library has to be built from source.
wine() {
    local target=x86_64-pc-windows-gnu cc=x86_64-w64-mingw32-gcc libraries=$toolchain/lib/rustlib out=.cache/wine
    export RUSTC_BOOTSTRAP=1 CARGO_TARGET_DIR=$PWD/.cache/wine-target
    mkdir -p "$libraries/$target/lib" "$out"
    for start in rsbegin rsend; do
        [[ -e $libraries/$target/lib/$start.o ]] || rustc --target $target --emit=obj \
            -o "$libraries/$target/lib/$start.o" "$libraries/src/rust/library/rtstartup/$start.rs"
    done
    cargo build --locked -Zbuild-std --target $target -p oaf-desktop --bins
    cp "$CARGO_TARGET_DIR/$target"/debug/*.exe "$out/"
    $cc -municode -mwindows -o "$out/form.exe" tests/desktop/native/form.c
    $cc -shared -o "$out/bcryptprimitives.dll" tests/desktop/native/wine_random.c -ladvapi32
}

case ${1:-} in
    lint | wine | cargo) "$@" ;;
    *)
        echo "usage: $0 lint | wine | cargo ARGUMENTS" >&2
        exit 2
        ;;
esac
