"""The pretrained models on ONNX Runtime, which is how the default model writes on a CPU."""
