"""Another name for the `openadapt_types` package and each of its modules."""

import sys
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import ModuleType

_ALIAS, _REAL = __name__, "openadapt_types"


class _Aliases(MetaPathFinder, Loader):
    """A module that was loaded a second time would have classes of its own."""

    def find_spec(self, fullname: str, path: object = None, target: object = None) -> ModuleSpec | None:
        is_ours = fullname.startswith(f"{_ALIAS}.") and find_spec(_REAL + fullname.removeprefix(_ALIAS))
        return ModuleSpec(fullname, self) if is_ours else None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = import_module(_REAL + module.__name__.removeprefix(_ALIAS))


sys.modules[_ALIAS] = import_module(_REAL)
sys.meta_path.insert(0, _Aliases())
