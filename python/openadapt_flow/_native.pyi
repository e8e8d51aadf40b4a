from collections.abc import Sequence

__all__ = ["__version__", "main"]

__version__: str

def main(args: Sequence[str]) -> int: ...
