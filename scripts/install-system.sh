#!/usr/bin/env bash
# Installs, from Debian's packages, whichever of the named needs this machine lacks.
# Usage: install-system.sh [browser] [c-tools] [compiler] [desktop] [git] [namespaces] [node] [openssl] [python] [wine]
set -euo pipefail

has() { command -v "$1" >/dev/null; }
has_package() { dpkg-query -W -f '${Status}' "$1" 2>/dev/null | grep -q 'ok installed'; }

has_browser() {
  [ -n "${OPENADAPT_FLOW_BROWSER:-}" ] || has chromium || has chromium-browser || has google-chrome ||
    [ -d "/Applications/Google Chrome.app" ]
}

packages=()
for need in "$@"; do
  case $need in
    browser) has_browser || packages+=(chromium) ;;
    c-tools) for tool in g++ pkg-config valgrind; do has $tool || packages+=($tool); done ;;
    compiler)
      has cargo || { echo "Rust is missing. Install it from https://rustup.rs and try again." >&2; exit 1; }
      has cc || packages+=(build-essential) ;;
    desktop)
      for package in xvfb dbus at-spi2-core openbox xdotool xclip x11-xkb-utils fonts-dejavu-core \
        homebank sqlitebrowser zenity librsvg2-common \
        xrdp xorgxrdp freerdp2-x11 x11-utils openssl fonts-liberation2; do
        has_package $package || packages+=($package)
      done ;;
    git) has git || packages+=(git) ;;
    namespaces) for package in iproute2 mount util-linux; do has_package $package || packages+=($package); done ;;
    node) has npm || packages+=(nodejs npm) ;;
    openssl) has openssl || packages+=(openssl) ;;
    python) python3 -c 'import ensurepip' 2>/dev/null || packages+=(python3 python3-venv) ;;
    wine)
      for package in wine wine64 gcc-mingw-w64-x86-64-win32 xvfb openbox xdotool fonts-dejavu-core; do
        has_package $package || packages+=($package)
      done ;;
    *) echo "install-system.sh: unknown need '$need'" >&2; exit 2 ;;
  esac
done
[ ${#packages[@]} -gt 0 ] || exit 0

has apt-get || { echo "Please install: ${packages[*]}" >&2; exit 1; }
as_root() { if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi; }
echo "Installing ${packages[*]}"
as_root apt-get update -qq
as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y "${packages[@]}"
