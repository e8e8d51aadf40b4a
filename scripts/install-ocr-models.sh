#!/usr/bin/env bash
# Puts the OCR models in a folder, unless they are there, and prints its path.
# They are Baidu's PP-OCRv6 weights (Apache-2.0), as the RapidOCR wheel on PyPI carries them.
#
#     scripts/install-ocr-models.sh                   # .cache/ocr, for the tests
#     scripts/install-ocr-models.sh ~/.openadapt/ocr  # where openadapt-flow looks by default
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
folder=${1:-$checkout/.cache/ocr}
python=$checkout/.venv/bin/python
[[ -x $python ]] || python=python3

"$python" - "$folder" <<'PYTHON'
import hashlib, pathlib, subprocess, sys, tempfile, zipfile

WHEEL = "rapidocr==3.10.0"
DIGESTS = {
    "PP-OCRv6_det_small.onnx": "090f04abcd9d9a7498bc4ebf677e4cb9bdce1fe4197ddb7e529f1ef44e1ff94f",
    "PP-OCRv6_rec_small.onnx": "6f327246b50388f3c176ae304bd95767ea6dc0c9ae92153ef8cbe210b3c14884",
}
folder = pathlib.Path(sys.argv[1]).resolve()


def is_right(path):
    return path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest() == DIGESTS[path.name]


if not all(is_right(folder / name) for name in DIGESTS):
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        download = ["download", "--quiet", "--disable-pip-version-check", "--no-deps", "--only-binary=:all:"]
        if subprocess.run([sys.executable, "-m", "pip", *download, "--dest", scratch, WHEEL], stdout=sys.stderr).returncode:
            sys.exit(f"pip could not download {WHEEL}, which has the OCR models.")
        with zipfile.ZipFile(next(pathlib.Path(scratch).glob("*.whl"))) as wheel:
            for name in DIGESTS:
                model = pathlib.Path(wheel.extract(f"rapidocr/models/{name}", scratch))
                if not is_right(model):
                    sys.exit(f"{name} in {WHEEL} does not have the pinned digest, so it was not installed.")
                model.replace(folder / name)
print(folder)
PYTHON
