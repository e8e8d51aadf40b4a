#!/usr/bin/env bash
# Runs each fuzz target, or those that are named, for so many seconds: fuzz.sh SECONDS [TARGET...]
set -euo pipefail
cd "$(dirname "$0")/.."

VERSION=0.13.2
seconds=$1
shift
cache=${OAF_FUZZ_CACHE:-$PWD/.cache}
corpus=$cache/fuzz-corpus
export PATH=$cache/cargo-fuzz/bin:$PATH

if [[ $(cargo-fuzz --version 2>/dev/null) != *" $VERSION" ]]; then
    cargo install cargo-fuzz --version $VERSION --locked --debug --root "$cache/cargo-fuzz"
fi
# So that the product's own versions of its libraries are fuzzed.
cp Cargo.lock fuzz/Cargo.lock
python3 fuzz/seeds.py "$corpus"

# A folder with no models, so that a scan is decoded and never read by OCR.
export OPENADAPT_FLOW_OCR_MODELS=$corpus

# A sanitizer needs nightly Rust.
flags=(--sanitizer none --target-dir "$cache/fuzz-target")
if [[ ${PROFILE:-release} == dev ]]; then flags+=(--dev); else flags+=(--release --debug-assertions --codegen-units 16); fi
failed=()
for target in ${*:-$(cargo fuzz list)}; do
    cargo fuzz run "${flags[@]}" "$target" "$corpus/$target" -- -max_total_time="$seconds" \
        -timeout=20 -rss_limit_mb=1024 -verbosity=0 -print_funcs=0 -print_final_stats=1 || failed+=("$target")
done
if ((${#failed[@]})); then
    echo "These failed: ${failed[*]}. Any input that did it is under fuzz/artifacts." >&2
    exit 1
fi
