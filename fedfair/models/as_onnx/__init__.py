"""A model as one ONNX graph. Each module restates a step of scoring, and is tested against it."""
