"""ONNX graphs, their parity check and their runtime."""
