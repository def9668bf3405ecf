"""Importing this loads what the steps need, once, in the process that they are forked from."""

import gc
import importlib

_LIBRARIES = (
    *("kfp.dsl.executor_main", "pacflow.launch.kfp_overrides", "pacflow.steps.configure", "pyarrow.parquet"),
    *("pacflow.training.fitting", "timm", "torch._dynamo", "pacflow.evaluation.analysis"),
    *("pacflow.evaluation.comparison", "pacflow.evaluation.report", "pacflow.registry.packaging"),
    *("mlflow.store.tracking.sqlalchemy_store", "mlflow.store.model_registry.sqlalchemy_store"),
)

gc.disable()  # it would search the growing heap again and again, and find nothing
for name in _LIBRARIES:
    importlib.import_module(name)
gc.freeze()
gc.enable()
