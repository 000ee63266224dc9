"""The HTTP service, its worker and the command line."""

import fagtb  # noqa: F401  (turns off onnxruntime's telemetry before anything loads it)
