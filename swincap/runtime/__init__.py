"""Graphs for ONNX Runtime and for CUDA."""
