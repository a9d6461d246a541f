import pytest

from nnrig import quantize


@pytest.fixture
def quantized(tmp_path):
    """Takes a model's bytes, and gives the quantised model's with the report."""

    def run(model, samples, **options):
        suffix = ".tflite" if model[4:8] == b"TFL3" else ".onnx"
        (source := tmp_path / f"float{suffix}").write_bytes(model)
        report = quantize(source, samples, tmp_path / f"integer{suffix}", **options)
        return report.output.read_bytes(), report

    return run
