# Builds the wheel and the C library on each system, and fills a native form there.
name: build

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, windows-2022, macos-14]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    steps:
      # Scripts and pages are compiled in, so they must be the same bytes everywhere.
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: rustup update stable --no-self-update && rustup default stable

      - name: Build the wheel
        uses: PyO3/maturin-action@v1
        with:
          args: --locked --release --out dist --target-dir target-wheel
          manylinux: "2_28"
      - uses: actions/upload-artifact@v4
        with:
          name: wheel-${{ matrix.os }}
          path: dist/*.whl
          if-no-files-found: error

      - name: Build the C library, and link the example against it
        if: runner.os != 'Windows'
        run: |
          scripts/install-library.sh library
          cc examples/c/add_claim.c -Ilibrary/include -Llibrary/lib -lopenadapt_flow -o "$RUNNER_TEMP/add_claim"
      - name: Build the C library, and link the example against it (Windows)
        if: runner.os == 'Windows'
        run: |
          cargo build --locked --release -p oaf-ffi
          mkdir -p library/include library/lib
          cp include/openadapt_flow.h library/include/
          cp target/release/openadapt_flow.{dll,dll.lib,lib} library/lib/
          gcc examples/c/add_claim.c -Ilibrary/include library/lib/openadapt_flow.dll -o "$RUNNER_TEMP/add_claim.exe"
      - uses: actions/upload-artifact@v4
        with:
          name: library-${{ matrix.os }}
          path: library
          if-no-files-found: error

      - name: Install the wheel
        run: |
          python -m pip install dist/*.whl
          openadapt-flow --version
      - name: Fill GTK and Qt forms
        if: runner.os == 'Linux'
        run: make test-desktop
      - name: Build the Win32 form
        if: runner.os == 'Windows'
        run: gcc -municode -mwindows tests/desktop/native/form.c -o "$RUNNER_TEMP/form.exe"
      - name: Build the AppKit form
        if: runner.os == 'macOS'
        run: clang -fobjc-arc -framework Cocoa tests/desktop/native/form.m -o "$RUNNER_TEMP/form"
      - name: Record and fill the form
        if: runner.os != 'Linux'
        env:
          OAF_FORM: ${{ runner.temp }}/form${{ runner.os == 'Windows' && '.exe' || '' }}
        run: |
          python -m pip install 'pytest==9.2.*' 'pytest-timeout==2.4.*' 'pynput==1.*'
          python -m pytest --noconftest -m native tests/desktop/native --timeout 600
