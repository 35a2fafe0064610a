"""What the process that workers are forked from does first. See `forking`."""

import gc
from importlib import import_module

gc.disable()  # imports make little garbage, and searching it costs a sixth of their time
try:
    for module in ("bigspace.stages", "distributed.http.worker.prometheus", "distributed.shuffle"):
        import_module(module)
    import_module("numba.core.registry").cpu_target.target_context.refresh()  # else a worker's first kernel does it
finally:
    gc.freeze()
    gc.enable()
