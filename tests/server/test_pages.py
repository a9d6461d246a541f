import re
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from support.serving import ROOT, SHAPE_LABELS, SHAPES


@pytest.mark.slow
def test_the_examples_of_the_page_run(serve, tmp_path):
    address, recorded = serve().url.removeprefix("http://"), np.load(SHAPES.with_suffix(".npz"))
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    Image.fromarray(recorded["input_0"][0].squeeze().view(np.uint8) ^ 128).save(tmp_path / "shape.png")
    label = SHAPE_LABELS.read_text().split()[recorded["output_0"][0].argmax()]
    page = (ROOT / "docs/server.md").read_text()
    examples = [each for each in re.findall(r"```(\w+)\n(.*?)```", page, re.DOTALL) if "localhost:10818" in each[1]]

    def run(language, text):
        text = text.replace("localhost:10818", address)
        assert "10818" not in text.replace(address, "")
        start = f"PATH={sys.prefix}/bin:$PATH; export no_proxy=127.0.0.1\n"
        command = [sys.executable, "-c", text] if language == "python" else ["sh", "-ec", start + text]
        return subprocess.run(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True, check=True).stdout

    with_curl, with_python, _ = (run(*example) for example in examples)
    assert f"\n{label}\n" in with_curl and "equal the reference" in with_curl and f"\n{label} {{" in with_python
    np.testing.assert_equal(np.load(tmp_path / "out.npz")["output_0"], recorded["output_0"])
