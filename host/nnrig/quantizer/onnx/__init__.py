"""Puts QuantizeLinear and DequantizeLinear around the layers of an ONNX model."""
