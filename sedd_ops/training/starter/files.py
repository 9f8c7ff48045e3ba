from sedd_ops.training.starter import STARTER_SOURCES  # noqa: F401
