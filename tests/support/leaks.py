"""Looks for a secret in files, in each form in which it could have been written."""

import base64
from contextlib import suppress


def forms(secret):
    raw = secret.encode()
    # Base64 has three spellings, by alignment. The ends depend on the neighbours, so they are cut.
    encoded = [base64.b64encode(b"." * shift + raw)[4:-4] for shift in range(3)]
    # What is left of a short secret would match by chance.
    return [raw, secret.encode("utf-16-le"), raw.hex().encode(), *(it for it in encoded if len(it) > 5)]


def files_holding(secret, root):
    found = []
    for path in root.rglob("*"):
        with suppress(FileNotFoundError):  # A live browser removes files as we look.
            content = path.read_bytes() if path.is_file() else b""
            if any(form in content for form in forms(secret)):
                found.append(path)
    return found
