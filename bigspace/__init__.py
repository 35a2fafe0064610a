"""Count-based distributional semantic models from large corpora, out of core, on Dask."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from bigspace.errors import BigspaceError

if TYPE_CHECKING:
    from bigspace.config import Config, load_config
    from bigspace.evaluation.api import association_items, evaluate
    from bigspace.operation.planning import plan
    from bigspace.operation.submitting import submit
    from bigspace.operation.verifying import verify
    from bigspace.operation.watching import cancel, status
    from bigspace.pipeline import build
    from bigspace.query.corpus_export import export_corpus
    from bigspace.query.space import Space, import_vectors, open
    from bigspace.sweeping import sweep

__version__ = "0.1.0"
__all__ = [
    "BigspaceError",
    "Config",
    "Space",
    "association_items",
    "build",
    "cancel",
    "evaluate",
    "export_corpus",
    "import_vectors",
    "load_config",
    "open",
    "plan",
    "status",
    "submit",
    "sweep",
    "verify",
]

# Imported on first use, so that a query never waits for Dask, spaCy or numba.
_MODULE_OF = {
    "Config": "config",
    "load_config": "config",
    "export_corpus": "query.corpus_export",
    "build": "pipeline",
    "Space": "query.space",
    "import_vectors": "query.space",
    "open": "query.space",
    "association_items": "evaluation.api",
    "evaluate": "evaluation.api",
    "sweep": "sweeping",
    "plan": "operation.planning",
    "submit": "operation.submitting",
    "status": "operation.watching",
    "cancel": "operation.watching",
    "verify": "operation.verifying",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'bigspace' has no attribute {name!r}")
    return getattr(import_module(f"bigspace.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
