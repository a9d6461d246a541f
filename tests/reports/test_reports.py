import json
import re
import subprocess
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

from nnrig import Rig, write_reports
from nnrig.checks.result import Unfinished
from nnrig.checks.verify import verify
from nnrig.targets import Model
from support.document_tools import chromium
from support.generated.builder import Builder, small_cnn
from support.generated.faulty import faulty, flipping

SCRIPT, FORMULA = '"><script>document.title=1</script><img>', "=1+1\x01"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, b = tmp_path_factory.mktemp("reports"), Builder()
    pooled = b.pool(b.input(1, 16, 16, 4))
    object.__setattr__(pooled, "name", SCRIPT)
    object.__setattr__(b.dense(b.reshape(pooled, 1, 256), 2), "name", FORMULA)
    model = Model(replace(b.model().graph, name=FORMULA))
    np.savez(folder / "set.npz", x=b.values((2, 16, 16, 4)), y=[SCRIPT, FORMULA])
    results = [
        verify(model, faulty(SCRIPT, flipping(np.s_[:, :, -1]))),
        Rig().load(model).profile(),
        Rig().load(model).evaluate(folder / "set.npz"),
        Unfinished(SCRIPT, SCRIPT, SCRIPT, 3),
    ]
    write_reports(results, html=folder / "page.html", junit=folder / "junit.xml", json=folder / "all.json")
    return folder


def test_json_has_a_version_and_the_names_as_they_are(folder):
    report = json.loads((folder / "all.json").read_text())

    assert (report["version"], report["passed"]) == (1, False)
    assert [each["kind"] for each in report["results"]] == ["verify", "profile", "eval", "error"]
    assert report["results"][0]["diagnosis"]["name"] == SCRIPT


def test_junit_counts_failures_and_errors_and_keeps_names_as_text(folder):
    root = ElementTree.parse(folder / "junit.xml").getroot()

    assert [root.get(count) for count in ("tests", "failures", "errors")] == ["4", "1", "1"]
    assert SCRIPT in root.find(".//failure").get("message")
    assert root.find(".//testcase").get("name") == "verify =1+1\\x01"
    assert not root.findall(".//script")


def browse(folder, *options):
    offline = [
        "--no-sandbox",
        "--disable-gpu",
        "--disable-background-networking",
        "--host-resolver-rules=MAP * ~NOTFOUND",
    ]
    command = [chromium(), "--headless", *offline, f"--user-data-dir={folder / 'profile'}", *options]
    return subprocess.run(
        [*command, (folder / "page.html").as_uri()], capture_output=True, text=True, check=True
    ).stdout


@pytest.mark.slow
def test_in_a_browser_the_page_has_no_markup_from_names_and_needs_no_other_file(folder):
    page = browse(folder, "--dump-dom")

    tags = set(re.findall(r"<(\w+)", re.sub(r'="[^"]*"', "", page)))
    assert "<title>nnrig: 2 of 4 passed</title>" in page and "&lt;script&gt;document.title" in page
    assert not tags & {"script", "img", "link", "iframe"} and {"table", "svg", "rect"} <= tags
    assert not re.search(r'href="[^#]|url\(', page)


@pytest.mark.slow
def test_in_a_browser_the_errors_show_as_a_stripe_and_the_plan_as_blocks(folder):
    browse(folder, f"--screenshot={folder / 'page.png'}", "--window-size=1100,1600")
    pixels = np.asarray(Image.open(folder / "page.png").convert("RGB"))

    red = (pixels == (0xC6, 0x28, 0x28)).all(axis=2)
    # The last of 8 columns in a map of 260 pixels, at the page's left.
    [stripe] = np.nonzero(red[:, :300].sum(axis=0) >= 250)
    assert 30 <= len(stripe) <= 40 and stripe.max() > 260
    green = (pixels[..., 1].astype(int) - pixels[..., 0] > 50) & (pixels[..., 1] > pixels[..., 2])
    assert green.sum() > 20_000, "the input's block"


def test_an_error_replaces_the_report_of_an_earlier_run(nnrig, tmp_path):
    (tmp_path / "junit.xml").write_text("<testsuites/>")

    assert nnrig("verify", "absent.tflite", "--junit", "junit.xml").returncode == 2
    assert "absent.tflite is missing" in ElementTree.parse(tmp_path / "junit.xml").find(".//error").text


def test_the_memory_plan_marks_the_layer_that_needs_most(tmp_path):
    b = Builder()
    b.pool(b.conv(b.pool(b.input(1, 8, 8, 4)), 200, (1, 1)))
    profile = Rig().load(b.model()).profile()
    peak = max(profile.layers, key=lambda layer: layer.ram)

    write_reports([profile], html=tmp_path / "page.html")

    page = (tmp_path / "page.html").read_text()
    assert peak.index > 0 and f"The peak is {peak.ram:,} bytes, at layer {peak.index} '{peak.name}'" in page
    assert re.findall(r'<span style="left:[^>]*>(\d+)', page) == ["0", "1", "2"]


def test_models_whose_files_have_one_name_go_by_their_folders(tmp_path):
    paths = [tmp_path / each for each in ("a/model.tflite", "b/model.tflite", "a/int8.tflite", "b/int8.tflite")]
    for path in paths:
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(small_cnn().tflite())

    with Rig("reference") as rig:
        titles = [rig.load(path).verify(samples=1).model for path in paths]

    assert titles == ["a/model.tflite", "b/model.tflite", "int8.tflite", "b/int8.tflite"]


def test_a_tensor_is_kept_by_the_name_that_a_table_shows():
    b = Builder()
    hidden = b.conv(b.input(1, 16, 16, 4), 16)
    object.__setattr__(hidden, "name", name := "functional_1/re_lu/Relu;functional_1/stem/Conv2D")
    b.conv(b.conv(hidden, 16, (1, 1)), 64, (1, 1))
    shown = Rig().load(b.model()).profile().table().shortened().rows[0][1]

    by_label, by_name = (b.model(keep_tensors=(each,)).compile("cortex-m4").file.blob for each in (shown, name))

    assert shown == "stem/Conv2D" and by_label == by_name != b.model().compile("cortex-m4").file.blob
