"""How many values `intake` gets right, wrong or holds, on made-up referrals.

After `make test-privacy`: .venv/bin/python benches/intake.py --first-seed 2000 --count 150
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from support.referrals import FORMS, MODELS, tally, write_bundle
from support.user import User


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--count", type=int, default=60)
    parser.add_argument("--form", choices=FORMS, action="append")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as root, User(Path(root), **MODELS) as user:
        write_bundle(user.cwd / "bundle")
        for form in args.form or FORMS:
            began = time.monotonic()
            counts = tally(user, form, range(args.first_seed, args.first_seed + args.count), print)
            print(f"{form}: {dict(counts)}, {(time.monotonic() - began) / args.count:.1f} s each")


if __name__ == "__main__":
    main()
