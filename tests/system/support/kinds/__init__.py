"""Every kind of sink. A module here with an entry in its KINDS inherits the conformance suite."""

from importlib import import_module
from pkgutil import iter_modules

from support.kind import Kind

KINDS: dict[str, Kind] = {
    name: kind
    for module in iter_modules(__path__)
    for name, kind in import_module(f"{__name__}.{module.name}").KINDS.items()
}

# For tests about the source, which feed several sinks from one process.
DATABASES = ("mongodb", "standalone", "sqlite")
