"""The rarer keywords of the Python engine. One that would change what is safe is never ignored."""

from collections.abc import Mapping


def check(owner: str, given: Mapping[str, object], *, harmless: str, refused: Mapping[str, object]) -> None:
    """`harmless` names those that make no difference. `refused` gives each other one's only value."""
    for name, value in given.items():
        if name in harmless.split():
            continue
        if name not in refused:
            raise TypeError(f"{owner}() got an unexpected keyword argument {name!r}")
        is_empty = refused[name] is None and value in ((), [], {})
        if value != refused[name] and not is_empty:
            raise NotImplementedError(f"{owner} cannot honour `{name}` in this release; leave it out")
