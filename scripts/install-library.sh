#!/usr/bin/env bash
# Builds the C library, and installs it with its header and a pkg-config file. Linux and macOS.
# Usage: [DESTDIR=staging] install-library.sh PREFIX [release|dev]
set -euo pipefail

prefix=${1:?give a prefix, such as /usr/local}
profile=${2:-release}
[[ $prefix = /* ]] || prefix=$PWD/$prefix
root=${DESTDIR:-}$prefix
mkdir -p "$root/include" "$root/lib/pkgconfig"
root=$(cd "$root" && pwd)
cd "$(dirname "$0")/.."

cargo build --locked -p oaf-ffi --profile "$profile"
built=${CARGO_TARGET_DIR:-target}/${profile/#dev/debug}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

if [ "$(uname)" = Darwin ]; then
  shared=libopenadapt_flow.dylib
  system_libraries="-liconv -lobjc"
  for framework in AppKit ApplicationServices AVFoundation CoreFoundation CoreGraphics CoreMedia CoreVideo \
    Foundation Security SystemConfiguration; do
    system_libraries+=" -framework $framework"
  done
else
  shared=libopenadapt_flow.so
  system_libraries="-lpthread -ldl -lm"
fi

# Rust's archive has SQLite, ring and the standard library as global symbols, which would clash with the
# host's own. Linked into one object, all but ours can be made local.
archive=$built/libopenadapt_flow.a
if objcopy --version 2>/dev/null | grep GNU >/dev/null; then
  grep -o 'oaf_[a-z_]*(' include/openadapt_flow.h | tr -d '(' | sort -u >"$scratch/public"
  roots=()
  while read -r name; do roots+=(-u "$name"); done <"$scratch/public"
  # Groups are dissolved, or the final link could drop ours in favour of another Rust library's.
  ld -r --gc-sections --force-group-allocation --strip-debug "${roots[@]}" "$archive" -o "$scratch/openadapt_flow.o"
  objcopy --keep-global-symbols="$scratch/public" -R .llvmbc -R .llvmcmd "$scratch/openadapt_flow.o"
  archive=$scratch/libopenadapt_flow.a
  ar rcs "$archive" "$scratch/openadapt_flow.o"
else
  echo "Without GNU binutils, the static library keeps its inner symbols. Prefer the shared one." >&2
fi

install -m 644 include/openadapt_flow.h "$root/include/"
install -m 755 "$built/$shared" "$root/lib/"
install -m 644 "$archive" "$root/lib/"
cat >"$root/lib/pkgconfig/openadapt_flow.pc" <<PC
prefix=${prefix// /\\ }
includedir=\${prefix}/include
libdir=\${prefix}/lib

Name: openadapt_flow
Description: Show a data-entry task once, then run it with a checked save
Version: $(sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml | head -n 1)
Cflags: -I\${includedir}
Libs: -L\${libdir} -lopenadapt_flow
Libs.private: $system_libraries
PC
echo "Installed into $root"
