"""The operators of ai.onnx.ml, on random and on broken attributes, against onnxruntime."""

from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from onnx import helper, numpy_helper

from nnrig.errors import InputError, NnrigError
from nnrig.frontends import parse_model
from nnrig.kernels.classical import trees
from nnrig.ops import reference
from support.generated import classical
from support.generated.classical import ML, MlCase
from support.generated.onnx_models import OnnxBuilder, assert_verifies, onnxruntime_outputs, working_operators

generators = st.integers(0, 2**32).map(np.random.default_rng)


def assert_agrees(case, target):
    model, inputs = case.model(), case.sample()
    assert_verifies(model, target, inputs)
    expected = onnxruntime_outputs(case.proto, inputs)
    for ours, theirs in zip(target.load(model).run(inputs).outputs, expected, strict=True):
        scale = np.abs(theirs[np.isfinite(theirs)]).max(initial=1)
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=2e-5 * scale, strict=True)


@settings(max_examples=40)
@given(generators)
def test_trees_decide_ties_zeros_infinities_and_missing_values_as_onnxruntime_does(targets, rng):
    assert_agrees(classical.tree_regressor(rng), targets("sanitized"))


@settings(max_examples=25)
@given(generators)
def test_tree_ensemble_with_shared_branches_and_sets(targets, rng):
    """onnxruntime refuses shared branches, so this walks the attributes as the standard words them."""
    case, tests = (
        classical.tree_ensemble(rng),
        (np.less_equal, np.less, np.greater_equal, np.greater, np.equal, np.not_equal),
    )
    values = {each.name: helper.get_attribute_value(each) for each in case.proto.graph.node[0].attribute}
    a = {name: numpy_helper.to_array(each) if hasattr(each, "dims") else each for name, each in values.items()}
    members = a.get("membership_values", np.zeros(0))
    sets = dict(
        zip(np.flatnonzero(a["nodes_modes"] == 6), np.split(members, np.flatnonzero(np.isnan(members))), strict=False)
    )

    def leaf(at, row):
        x, mode = row[a["nodes_featureids"][at]], a["nodes_modes"][at]
        passed = x in sets[at] if mode == 6 else tests[mode](x, a["nodes_splits"][at])
        side = "true" if passed or (np.isnan(x) and a["nodes_missing_value_tracks_true"][at]) else "false"
        child = a[f"nodes_{side}nodeids"][at]
        return child if a[f"nodes_{side}leafs"][at] else leaf(child, row)

    def score(row, target):
        leaves = [leaf(root, row) for root in a["tree_roots"]]
        votes = [a["leaf_weights"][each] for each in leaves if a["leaf_targetids"][each] == target] or [0]
        return (sum(votes) / len(leaves), sum(votes), min(votes), max(votes))[a["aggregate_function"]]

    [ours] = targets("native").load(case.model()).run(case.sample()).outputs
    np.testing.assert_allclose(ours, [[score(row, at) for at in range(3)] for row in case.sample()[0]], atol=1e-6)


@pytest.mark.parametrize(("features", "size"), [(100, 1), (30_000, 2), (40_000, 4)])
def test_links_are_as_wide_as_they_must_be(targets, features, size):
    case = classical.tree_regressor(np.random.default_rng(1), "SUM", most_branches=40, features=features)
    assert_agrees(case, targets("sanitized"))
    [node] = (each for each in case.model().graph.nodes if each.operator == "TREE_ENSEMBLE")
    [step] = trees.KERNELS[0].lower(node)
    assert len(step.buffers[3]) == 3 * size * len(step.buffers[2]) // 4


@settings(max_examples=40)
@given(generators)
def test_whatever_a_trees_tables_hold_a_run_ends_inside_its_buffers(targets, rng):
    def damaged(*arguments):
        step = pack(*arguments)
        tables = [np.frombuffer(each, np.uint8).copy() for each in step.buffers[1:-1]]
        for table in tables:
            hit = rng.random(len(table)) < classical.pick(rng, 0, 0.05, 1)
            table[hit] = rng.choice([0, 1, 2, 7, 254, 255], hit.sum())
        return replace(step, buffers=(step.buffers[0], *(table.tobytes() for table in tables), step.buffers[-1]))

    case, pack = classical.tree_regressor(rng, most_branches=12), trees._step
    with patch.object(trees, "_step", damaged):
        session = targets("sanitized").load(case.model())
    assert len(session.run(case.sample()).outputs[0]) == len(case.sample()[0])


@pytest.mark.parametrize("transform", ["SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"])
def test_post_transforms(targets, transform):
    b = OnnxBuilder()
    b.LinearRegressor(b.input(2, 3), coefficients=np.eye(3).ravel(), targets=3, post_transform=transform, **ML)
    rows = np.float32([[0.1, 0.5, 0.93], [0.7, 0.3 * (transform == "PROBIT"), 0.02]])
    assert_agrees(MlCase(b, rows), targets("native"))


@pytest.mark.parametrize("kernel", ["LINEAR", "POLY", "RBF", "SIGMOID"])
@settings(max_examples=6)
@given(generators, st.booleans())
def test_support_vector_classifiers(targets, kernel, rng, with_probabilities):
    assert_agrees(classical.svm_classifier(rng, kernel, with_probabilities), targets("sanitized"))


@pytest.mark.parametrize(
    ("operator", "attributes"),
    [
        ("Normalizer", {"norm": "L1"}),
        ("Normalizer", {"norm": "L2"}),
        ("Normalizer", {"norm": "MAX"}),
        ("Binarizer", {"threshold": 1.0}),
        ("Scaler", {"offset": [1.0], "scale": [0.5]}),
        ("Imputer", {"imputed_value_floats": [7.0, 8.0, 9.0], "replaced_value_float": 0.0}),
        ("LabelEncoder", {"keys_floats": [1.0, -3.0], "values_int64s": [4, 2**40], "default_int64": 6}),
        ("OneHotEncoder", {"cats_int64s": [2, 0, -3]}),
        ("FeatureVectorizer", {"inputdimensions": [3]}),
    ],
)
def test_features(targets, operator, attributes):
    b = OnnxBuilder()
    getattr(b, operator)(b.input(3, 3), **attributes | ML)
    assert_agrees(MlCase(b, np.float32([[0, 0, 0], [1, 2, -1], [2, -3, 1]])), targets("native"))


@settings(max_examples=10)
@given(generators)
def test_an_isolation_forest_becomes_one_layer(targets, rng):
    case = classical.isolation_forest(rng)
    assert_agrees(case, targets("native"))
    assert working_operators(case.model()) == ["TREE_ENSEMBLE"]


@pytest.mark.slow
@settings(max_examples=15)
@given(generators)
def test_sums_of_columns_run_side_by_side_and_round_as_before(targets, rng):
    case = classical.sums_of_columns(rng)
    [ours] = targets("native").load(case.model()).run(case.sample()).outputs
    np.testing.assert_array_equal(ours, reference.run(case.model().graph, case.sample())[0])
    assert_agrees(case, targets("native"))
    assert len(working_operators(case.model())) <= 10


def test_a_linear_svm_keeps_no_support_vectors(targets):
    case = classical.linear_svm(np.random.default_rng(0))
    assert_agrees(case, targets("native"))
    assert working_operators(case.model()) == ["FULLY_CONNECTED"]


def _changed(case, name, change):
    [attribute] = (each for each in case.proto.graph.node[0].attribute if each.name == name)
    attribute.CopyFrom(helper.make_attribute(name, change(helper.get_attribute_value(attribute))))
    return case


@pytest.mark.parametrize(
    ("name", "change", "said"),
    [
        ("nodes_truenodeids", lambda old: [0] * len(old), "form a cycle"),
        ("nodes_falsenodeids", lambda old: [999] * len(old), "leads to a node that it lacks"),
        ("nodes_featureids", lambda old: [3] * len(old), "only 3 features"),
        ("nodes_values", lambda old: old[1:], "differ in length"),
        ("target_ids", lambda old: [-1] * len(old), "targets"),
    ],
)
def test_a_broken_tree_is_refused_with_its_fault(name, change, said):
    case = classical.tree_regressor(np.random.default_rng(1), most_branches=9, features=3)
    with pytest.raises(InputError, match=said):
        _changed(case, name, change).model()


def test_a_small_file_whose_many_branches_share_a_leaf_of_many_targets_is_refused():
    b, count = OnnxBuilder(), 200
    nodes = {
        "nodes_featureids": [0] * count,
        "nodes_modes": numpy_helper.from_array(np.zeros(count, np.uint8)),
        "nodes_splits": numpy_helper.from_array(np.zeros(count, np.float32)),
        "nodes_trueleafs": [1] * count,
        "nodes_truenodeids": [0] * count,
        "nodes_falseleafs": [0] * (count - 1) + [1],
        "nodes_falsenodeids": [*range(1, count), 0],
    }
    leaves = {"leaf_targetids": [0], "leaf_weights": numpy_helper.from_array(np.ones(1, np.float32))}
    b.TreeEnsemble(b.input(1, 1), **ML, n_targets=65_535, tree_roots=[0] * count, **nodes, **leaves)

    with pytest.raises(NnrigError, match="too large to compute"):
        parse_model(b.proto(infer=False).SerializeToString(), "m.onnx")


@pytest.mark.slow
@settings(max_examples=150)
@given(generators)
def test_a_changed_attribute_never_gives_a_traceback(rng):
    makers = (
        lambda: classical.tree_regressor(rng, most_branches=4),
        lambda: classical.tree_ensemble(rng),
        lambda: classical.svm_classifier(rng, classical.pick(rng, "RBF", "LINEAR", "POLY"), True),
        lambda: classical.linear_svm(rng),
    )
    case = classical.pick(rng, *makers)()
    attributes = case.proto.graph.node[0].attribute
    attribute, number = attributes[rng.integers(len(attributes))], classical.pick(rng, -1, 0, 1, 7, 2**31, 2**62)
    values = attribute.ints or attribute.floats or attribute.strings
    if not values or rng.random() < 0.2:
        attribute.i = number
        if attribute.type != attribute.INT:
            attributes.remove(attribute)
    elif attribute.strings or rng.random() < 0.3:
        del values[rng.integers(len(values)) :]
    else:
        values[rng.integers(len(values))] = number
    try:
        model = case.model()
    except NnrigError:
        return
    model.compile("host")
