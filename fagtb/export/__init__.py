"""Exporting models as ONNX graphs."""
