"""What runs a decoder one word at a time: PyTorch itself, ONNX Runtime or a CUDA graph."""
