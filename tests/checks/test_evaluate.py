"""`eval` gives the same counts however the data was saved, and survives bad samples and interruptions."""

import json
import tracemalloc

import numpy as np
import pytest
from PIL import Image

from nnrig import CheckError, InputError, Rig, TargetError
from nnrig.checks.evaluate import Reading, evaluate, journal, read_dataset
from nnrig.compiler import CompileOptions
from nnrig.targets import Model
from support.generated.builder import Builder
from support.generated.faulty import faulty, flipping
from support.generated.tflite_micro_answer import tflite_micro_outputs

NAMES = ["ant", "bee", "crème", "dog"]
BUILDER = Builder(3)
BUILDER.dense(BUILDER.reshape(BUILDER.input(1, 2, 3, 1, scale=0.125, zero_point=5), 1, 6), 4, bias=False)
RAW = np.stack([BUILDER.sample()[0] for _ in range(40)])
REAL = (RAW.astype(float) - 5) * 0.125
SCORES = np.stack([tflite_micro_outputs(BUILDER.tflite(), [sample])[0][0] for sample in RAW]).astype(int)
LABELS = np.where(np.arange(40) % 3, SCORES.argmax(axis=1), np.arange(40) % 4)
ROWS = [[*map(str, row.ravel()), NAMES[label]] for row, label in zip(REAL, LABELS, strict=True)]
HEADING = [*"abcdef", "label"]


@pytest.fixture(autouse=True)
def private_journals(monkeypatch, tmp_path):
    monkeypatch.setattr(journal, "cache_dir", lambda: tmp_path / "cache")


@pytest.fixture
def model():
    return Rig().load(BUILDER.model())


def confusion(kept=np.s_[:]):
    pairs = list(zip(LABELS[kept], SCORES.argmax(axis=1)[kept], strict=True))
    return {pair: pairs.count(pair) for pair in pairs}


def csv(rows, delimiter=",", end="\n"):
    return "".join(delimiter.join(row) + end for row in rows)


def with_commas(rows):
    return [[cell.replace(".", ",") for cell in row] for row in rows]


def test_accuracy_top_k_and_agreement_are_those_of_tflite_micro(nnrig, tmp_path):
    (tmp_path / "m.tflite").write_bytes(BUILDER.tflite())
    np.savez(tmp_path / "set.npz", input_0=RAW, labels=LABELS)

    run = nnrig("eval", "m.tflite", "set.npz", "--top-k", 2, "--min-accuracy", 0.99, "--json", "--html", "e.html")

    report, better = json.loads(run.stdout), (SCORES[np.arange(40), LABELS, None] < SCORES).sum(axis=1)
    assert (run.returncode, report["samples"], report["agreement"]) == (1, 40, 1)
    assert (
        report["accuracy"] == (SCORES.argmax(axis=1) == LABELS).mean() < report["top_k_accuracy"] == (better < 2).mean()
    )
    assert {(cell["label"], cell["answer"]): cell["count"] for cell in report["confusion"]} == confusion()


@pytest.mark.parametrize(
    "arrays",
    [
        {"x": REAL.reshape(40, 2, 3), "y": np.eye(4)[LABELS]},
        {"in0": np.asfortranarray(RAW), "labels": np.array(NAMES)[LABELS]},
        {"input_0": REAL.astype(">f4").reshape(40, 6), "label": LABELS[:, None].astype(float)},
    ],
    ids=["one-hot", "names", "flat"],
)
def test_an_archive_may_take_many_forms(model, tmp_path, arrays):
    np.savez_compressed(tmp_path / "set.npz", **arrays)

    assert model.evaluate(tmp_path / "set.npz").tally.confusion == confusion()


SAVED_AS = {
    "plain": csv(ROWS).encode(),
    "heading": csv([HEADING, *ROWS]).encode(),
    "BOM and CRLF": csv(ROWS, end="\r\n").encode("utf-8-sig"),
    "a label in capitals": csv([[*row[:-1], row[-1].upper() if row is ROWS[3] else row[-1]] for row in ROWS]).encode(),
    "old Mac": csv(ROWS, end="\r").encode(),
    "German Excel": csv([["sep=", ""], HEADING, *with_commas(ROWS)], ";", "\r\n").encode("cp1252"),
    "quoted decimal commas": csv([[f'"{cell}"' for cell in row] for row in with_commas(ROWS)]).encode(),
    "Unicode text": csv([HEADING, *ROWS], "\t").encode("utf-16"),
    "title and empty rows": csv([["Run 7, lab 2"], [], HEADING, *ROWS[:9], [""] * 7, [], *ROWS[9:]]).encode(),
    "label first": csv([[row[-1], *row[:-1]] for row in ROWS], ", ").encode(),
    "numbered labels": csv([[*row[:-1], str(NAMES.index(row[-1]))] for row in ROWS], " ").encode(),
    "pandas": csv([["", *"012345", "Label"], *([str(at), *row] for at, row in enumerate(ROWS))]).encode(),
    "quantised": csv([[*map(str, raw.ravel()), row[-1]] for raw, row in zip(RAW, ROWS, strict=True)]).encode(),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_csv_gives_the_same_counts_however_it_was_saved(model, tmp_path, form):
    (tmp_path / "set.csv").write_bytes(SAVED_AS[form])

    result = model.evaluate(tmp_path / "set.csv")

    assert (result.tally.confusion, result.tally.bad) == (confusion(), [])


@pytest.mark.parametrize(
    "content",
    [
        "dog\r\ncrème\r\n\r\nBee \r\nant".encode("utf-8-sig"),
        "Label\ndog\ncrème\nbee\nant\n".encode("cp1252"),
        "Classes of model 7\n\nid;name\n1;crème\n0;dog\n2;bee\n3;ant\n;\n".encode(),
        "0 dog\n1 crème\n2 bee\n3 ant\n".encode("utf-16"),
        "dog,crème,bee,ant\n".encode(),
        "index,mid,display_name\n0,/m/a,dog\n1,/m/b,crème\n2,/m/c,bee\n3,/m/d,ant\n".encode(),
    ],
)
def test_a_file_of_labels_sets_their_order_however_it_was_saved(model, tmp_path, content):
    (tmp_path / "set.csv").write_bytes(SAVED_AS["plain"])
    (tmp_path / "names.txt").write_bytes(content)

    result = model.evaluate(tmp_path / "set.csv", labels=tmp_path / "names.txt")

    assert result.tally.confusion == {(3 - label, answer): count for (label, answer), count in confusion().items()}


@pytest.mark.parametrize("form", ["npy", "csv", "png", "table"])
def test_a_folder_may_hold_arrays_text_pictures_or_a_table_for_each_class(model, tmp_path, form):
    for at, (raw, real, label) in enumerate(zip(RAW, REAL, LABELS, strict=True)):
        path = tmp_path / "set" / (f"{NAMES[label]}.csv" if form == "table" else f"{NAMES[label]}/{at}.{form}")
        path.parent.mkdir(parents=True, exist_ok=True)
        (path.parent / ".DS_Store").touch()
        with path.open("ab") as file:
            if form == "npy":
                np.save(file, raw)
            elif form == "png":
                Image.fromarray((raw[0, ..., 0].astype(int) + 128).astype(np.uint8)).save(file, "png")
            else:
                file.write(csv(with_commas(real.reshape(1 if form == "table" else 2, -1).astype(str)), ";").encode())

    result = model.evaluate(tmp_path / "set")

    assert (result.tally.confusion, result.tally.bad) == (confusion(), [])


def test_bad_rows_are_named_and_the_others_count(model, tmp_path):
    rows = [
        ["oops", *ROWS[0][1:]],
        ROWS[1][:4],
        [*ROWS[2][:-1], "dgo"],
        ["#DIV/0!", *ROWS[3][1:]],
        ['"1', *ROWS[4][1:]],
    ]
    (tmp_path / "set.csv").write_text(csv(rows + ROWS[5:]), "utf-8")

    result = model.evaluate(tmp_path / "set.csv")

    assert result.tally.confusion == confusion(np.s_[5:])
    assert [name for name, _ in result.tally.bad] == [f"set.csv line {line}" for line in range(1, 6)]
    assert "set.csv line 1: 'oops' is not a number" in result.summary()
    assert "set.csv line 3: its label 'dgo' is none of" in result.summary()


def test_bad_files_are_named_and_the_others_count(model, tmp_path):
    (folder := tmp_path / "set/0").mkdir(parents=True)
    np.save(folder / "good.npy", RAW[0])
    np.save(folder / "wide.npy", RAW[:2])
    for name in ("cut.npy", "cut.png", "notes.doc"):
        (folder / name).write_bytes(b"\x93NUM")
    (folder / "gone.npy").symlink_to("nowhere")
    (folder / "loop").symlink_to("..")

    result = model.evaluate(tmp_path / "set")

    assert result.samples == 1
    assert [name for name, _ in result.tally.bad] == [
        "0/cut.npy",
        "0/cut.png",
        "0/gone.npy",
        "0/notes.doc",
        "0/wide.npy",
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "has no rows of numbers"),
        (csv(row[1:] for row in ROWS), "has 6 columns, and the model takes 6 values and a label"),
        ("1,0,0,0,0,0,2\n" * 5, "does not show which column holds the labels"),
        (csv([*row[:-1], "ant"] for row in ROWS), "names 1 classes"),
        (csv([*row[:-1], str(1 + NAMES.index(row[-1]))] for row in ROWS), "--label"),
        ('"1,234",0,0,0,0,0,"2"\n' * 5, "decimal comma or a thousands separator"),
    ],
    ids=["empty", "narrow", "ambiguous column", "few classes", "from one", "ambiguous number"],
)
def test_a_set_that_cannot_be_read_for_sure_is_refused(model, tmp_path, content, message):
    (tmp_path / "set.csv").write_text(content, "utf-8")

    with pytest.raises(InputError, match=message):
        model.evaluate(tmp_path / "set.csv")


def test_a_target_that_disagrees_with_the_reference_misses_its_goal(tmp_path):
    np.savez(tmp_path / "set.npz", input_0=RAW, labels=LABELS)
    rig = Rig()
    rig.keeper._target = faulty("fully_connected1", lambda device, at: device.write(at.offset, b"\x7f\0\0\0"))

    with pytest.raises(CheckError, match=f"agreement of generated.tflite is {(SCORES.argmax(axis=1) == 0).mean():.2%}"):
        rig.load(BUILDER.model()).evaluate(tmp_path / "set.npz", min_agreement=1)


@pytest.mark.slow
@pytest.mark.parametrize("error", [KeyboardInterrupt(), TargetError("The port went away.")], ids=type)
def test_an_interrupted_run_resumes_where_it_stopped(monkeypatch, tmp_path, error):
    monkeypatch.setattr(journal, "SAVE_SECONDS", 0 if isinstance(error, KeyboardInterrupt) else 1000)
    np.savez(tmp_path / "set.npz", input_0=RAW, labels=LABELS)
    source, runs = read_dataset(tmp_path / "set.npz", BUILDER.model(), Reading()), []

    def count(device, location):
        runs.append(1)
        if len(runs) == 26:
            raise error

    with pytest.raises(type(error)):
        evaluate(BUILDER.model(), faulty("fully_connected1", count), source)
    result = evaluate(BUILDER.model(), faulty("fully_connected1", count), source)

    assert (result.tally.confusion, len(runs)) == (confusion(), 41)
    assert "Resumed after sample 25" in result.summary()
    assert evaluate(BUILDER.model(), faulty("fully_connected1", flipping(0)), source).tally.same_outputs == 0


def test_state_is_reset_before_each_sample_unless_streaming(tmp_path):
    b = Builder()
    x, total = (b.input(1, 2, scale=1.0, zero_point=0) for _ in range(2))
    sums = [b.layer("ADD", [x, total], (1, 2), 1.0, 0, "AddOptions") for _ in range(2)]
    model = Model(b.model(*sums).source, CompileOptions(tie_states=((sums[1].name, total.name),)))
    np.savez(tmp_path / "set.npz", x=np.array([[9, 0], [0, 1], [0, 1]], np.int8), y=[0, 1, 1])

    apart, streamed = (Rig().load(model).evaluate(tmp_path / "set.npz", stream=stream) for stream in (False, True))

    assert (apart.accuracy, streamed.accuracy, apart.agreement, streamed.agreement) == (1, 1 / 3, 1, 1)


@pytest.mark.slow
def test_memory_does_not_grow_with_the_set(tmp_path):
    b = Builder()
    b.dense(b.input(1, 4000), 4)
    model, peaks = Rig().load(b.model()), []
    for count in (10, 100, 1000):
        np.savez_compressed(tmp_path / "set.npz", x=b.values((count, 4000)), y=np.arange(count) % 4)
        tracemalloc.start()
        model.evaluate(tmp_path / "set.npz", reference=False)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()

    assert peaks[2] < 1.2 * peaks[1] < 1000 * 4000
