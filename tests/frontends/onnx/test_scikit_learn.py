"""Trained scikit-learn models, exported with skl2onnx's defaults, give scikit-learn's own answers."""

import json
import warnings

import numpy as np
import pytest
from skl2onnx import to_onnx
from sklearn import (
    datasets,
    decomposition,
    ensemble,
    impute,
    linear_model,
    neighbors,
    neural_network,
    preprocessing,
    svm,
    tree,
)
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from threadpoolctl import threadpool_limits

import nnrig as api
from nnrig.checks.verify import verify
from nnrig.checks.verify.answers import find_answers
from nnrig.errors import UnsupportedError
from nnrig.frontends import parse_model
from nnrig.ops.classical.trees import FEATURE, Trees
from nnrig.samples.arrays import as_samples
from nnrig.targets import Model

pytestmark = pytest.mark.slow
_IRIS, SPECIES = datasets.load_iris(return_X_y=True)
FEATURES = (_IRIS + np.random.default_rng(0).normal(0, 0.2, _IRIS.shape)).astype(np.float32)
GAPS = np.where(np.random.default_rng(1).random(FEATURES.shape) < 0.1, np.float32(np.nan), FEATURES)
NAMES = np.array(["setosa", "versicolor", "virginica"])[SPECIES]
CLASSES = {"names": NAMES, "two numbers": np.where(SPECIES == 1, 20_240_101, -3)}

CLASSIFIERS = {
    "tree": tree.DecisionTreeClassifier(max_depth=4, random_state=0),
    "forest": ensemble.RandomForestClassifier(7, random_state=0),
    "boosting": ensemble.GradientBoostingClassifier(n_estimators=5, random_state=0),
    "histograms": ensemble.HistGradientBoostingClassifier(max_iter=4),
    "neighbours": neighbors.KNeighborsClassifier(3),
    "ridge": linear_model.RidgeClassifier(),
    "svc": svm.SVC(),
    "svc-linear": svm.SVC(kernel="linear"),
    "svc-probabilities": make_pipeline(
        preprocessing.StandardScaler(), svm.SVC(kernel="poly", probability=True, random_state=0)
    ),
    "mlp": make_pipeline(preprocessing.MinMaxScaler(), neural_network.MLPClassifier(8, max_iter=20, random_state=0)),
    "pipeline": make_pipeline(
        preprocessing.StandardScaler(),
        decomposition.PCA(3),
        preprocessing.Normalizer(),
        linear_model.LogisticRegression(),
    ),
}
OTHERS = {
    "forest": ensemble.RandomForestRegressor(3, random_state=0),
    "histograms": ensemble.HistGradientBoostingRegressor(max_iter=4),
    "linear": linear_model.LinearRegression(),
    "svr": svm.SVR(),
    "one-class": svm.OneClassSVM(),
    "isolation": ensemble.IsolationForest(n_estimators=4, random_state=0),
}


def exported(estimator, rows, answers):
    with warnings.catch_warnings(action="ignore"), threadpool_limits(1):
        fitted = clone(estimator).fit(rows, answers)
        opsets = {"": 18, "ai.onnx.ml": 3} if isinstance(fitted, ensemble.IsolationForest) else None
        return fitted, to_onnx(fitted, rows[:1], target_opset=opsets).SerializeToString()


def outputs_for(data, rows, target):
    model = Model(parse_model(data, "model.onnx", None, (("", rows.shape),)))
    result = verify(model, target, as_samples([rows], model.inputs))
    assert not result.first_difference, result.summary()
    return model, target.load(model).run([rows.astype(np.float32)]).outputs


def assert_classifies_alike(estimator, rows, classes, target):
    fitted, data = exported(estimator, rows, classes)
    model, (label, scores) = outputs_for(data, rows := rows[::5], target)

    assert model.labels == model.compile("host").file.extras.labels == tuple(map(str, fitted.classes_))
    np.testing.assert_array_equal(fitted.classes_[label] if classes.dtype.kind == "U" else label, fitted.predict(rows))
    if hasattr(fitted, "predict_proba"):
        np.testing.assert_allclose(scores, fitted.predict_proba(rows), atol=2e-5)
    elif len(fitted.classes_) > 2:
        np.testing.assert_allclose(scores, fitted.decision_function(rows), atol=2e-4)


@pytest.mark.parametrize("classes", CLASSES)
@pytest.mark.parametrize("name", CLASSIFIERS)
def test_classifiers(targets, name, classes):
    assert_classifies_alike(CLASSIFIERS[name], FEATURES, CLASSES[classes], targets("native"))


@pytest.mark.parametrize("name", ["forest", "svc", "mlp", "pipeline"])
def test_a_float64_export_runs_in_float32_and_keeps_class_numbers_that_float32_cannot_hold(targets, name):
    assert_classifies_alike(CLASSIFIERS[name], np.float64(FEATURES), CLASSES["two numbers"], targets("native"))


def test_a_scan_that_measures_another_distance_is_refused():
    with pytest.raises(UnsupportedError, match="use the Euclidean metric"):
        parse_model(exported(neighbors.KNeighborsClassifier(p=1), FEATURES, NAMES)[1], "model.onnx")


@pytest.mark.parametrize("imputes", [False, True])
def test_missing_values(targets, imputes):
    imputing = make_pipeline(impute.SimpleImputer(), linear_model.LogisticRegression())
    assert_classifies_alike(imputing if imputes else CLASSIFIERS["histograms"], GAPS, NAMES, targets("native"))


@pytest.mark.parametrize("name", OTHERS)
def test_regressors_and_detectors_of_outliers(targets, name):
    fitted, data = exported(OTHERS[name], FEATURES, FEATURES[:, 0] * SPECIES)
    _, outputs = outputs_for(data, rows := FEATURES[::5], targets("native"))

    assert len(outputs) == 1 + hasattr(fitted, "decision_function")
    if len(outputs) == 2:
        np.testing.assert_allclose(outputs[1].ravel(), margins := fitted.decision_function(rows), atol=1e-4)
        rows, outputs = rows[abs(margins) > 1e-4], [outputs[0][abs(margins) > 1e-4]]
    np.testing.assert_allclose(outputs[0].ravel(), fitted.predict(rows), atol=1e-4)


@pytest.mark.parametrize("name", ["forest", "svc-linear", "svc-probabilities", "neighbours", "float64"])
def test_verify_agrees_with_onnxruntime_through_names_maps_and_float64(targets, tmp_path, name):
    estimator, dtype = (OTHERS["linear"], np.float64) if name == "float64" else (CLASSIFIERS[name], np.float32)
    (path := tmp_path / "m.onnx").write_bytes(
        exported(estimator, dtype(FEATURES), NAMES if dtype == np.float32 else SPECIES)[1]
    )
    model = Model.read(path)
    samples = as_samples([FEATURES[::10]], model.inputs)

    result = verify(model, targets("native"), samples, against=find_answers("onnxruntime", path, model.graph, samples))

    assert result.passed, result.summary()


def test_verify_raises_no_alarm_where_rounding_decides_a_branch(targets, tmp_path):
    """Each sample puts a principal component on a threshold, as nearly as float32 allows."""
    fitted, data = exported(make_pipeline(decomposition.PCA(4), CLASSIFIERS["forest"]), FEATURES, NAMES)
    (path := tmp_path / "m.onnx").write_bytes(data)
    model = Model.read(path)
    [trees] = (Trees.of(node) for node in model.graph.nodes if node.operator == "TREE_ENSEMBLE")
    components = fitted[0].transform(FEATURES[:: 150 // 5]).repeat(len(trees.roots), 0).astype(np.float64)
    roots = np.tile(trees.roots, 5)
    components[np.arange(len(roots)), trees.branches[roots, FEATURE]] = trees.thresholds[roots]
    samples = as_samples([np.float32(fitted[0].inverse_transform(components))], model.inputs)

    result = verify(model, targets("native"), samples, against=find_answers("onnxruntime", path, model.graph, samples))

    assert result.passed, result.summary()


@pytest.mark.parametrize(
    ("name", "classes"),
    [
        ("tree", NAMES),
        ("tree", 2 * SPECIES + 1),
        ("svc", np.where(SPECIES == 1, 1, 2)),  # Its lower score wins.
        ("svc", np.where(SPECIES == 1, "1", "2")),
    ],
)
def test_run_and_eval_know_the_classes_with_no_more_options(nnrig, tmp_path, name, classes):
    fitted, data = exported(CLASSIFIERS[name], FEATURES, classes)
    (tmp_path / "m.onnx").write_bytes(data)
    np.savez(tmp_path / "set.npz", input_0=np.float64(FEATURES), labels=classes)
    np.save(tmp_path / "last.npy", FEATURES[-1:])

    assert nnrig("compile", "m.onnx", "-o", "m.nnm").returncode == 0
    report = json.loads(nnrig("eval", "m.nnm", "set.npz", "--json").stdout)

    assert report["accuracy"] == pytest.approx(fitted.score(FEATURES, classes))
    printed = nnrig("run", "m.nnm", "--input", "last.npy").stdout.replace("'", "")
    assert f"output_0:\n{fitted.predict(FEATURES)[-1]}\n" in printed


def test_quantize_measures_accuracy_on_labelled_calibration_samples(tmp_path):
    fitted, data = exported(CLASSIFIERS["mlp"], FEATURES, NAMES)
    (tmp_path / "m.onnx").write_bytes(data)
    np.savez(tmp_path / "set.npz", input_0=FEATURES, labels=NAMES)

    result = api.quantize(tmp_path / "m.onnx", tmp_path / "set.npz", tmp_path / "q.onnx")

    assert f"{fitted.score(FEATURES, NAMES):.2%}" in result.summary()


def test_an_app_answers_with_the_predicted_class_and_does_not_rank_scores_on_the_device(tmp_path):
    fitted = svm.SVC().fit(FEATURES, CLASSES["two numbers"])
    (tmp_path / "svc.onnx").write_bytes(to_onnx(fitted, FEATURES[:1]).SerializeToString())
    np.savetxt(tmp_path / "rows.csv", FEATURES[::15], delimiter=",")
    steps = '[[preprocess]]\nstep = "window"\nlength = 1\n[[postprocess]]\nstep = "classify"\noutput = 1\n'
    text = f'version = 1\nmodel = "svc.onnx"\n[input]\nkind = "signal"\nchannels = 4\n{steps}'
    (tmp_path / "host.toml").write_text(text)
    (tmp_path / "device.toml").write_text(f"{text}[device]\n")

    answers = api.Rig("reference").load(tmp_path / "host.toml").answers(tmp_path / "rows.csv")

    assert [int(answer.label) for answer in answers] == fitted.predict(FEATURES[::15]).tolist()
    with pytest.raises(api.InputError, match="results = false"):
        api.Rig().load(tmp_path / "device.toml")
