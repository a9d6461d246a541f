"""Random models of ai.onnx.ml, and random STFTs, as ONNX files."""

import numpy as np
from hypothesis import strategies as st
from onnx import numpy_helper

from support.generated.onnx_models import OnnxBuilder, model_of
from support.generated.stages import pick, signal_of

ML = {"domain": "ai.onnx.ml"}
MODES = ("LEQ", "LT", "GTE", "GT", "EQ", "NEQ")
EDGES = np.float32(
    [0, -0.0, 1e-45, -1e-45, 0.5, np.nextafter(np.float32(0.5), 1), -0.5, 2, -2, np.inf, -np.inf, np.nan]
)
"""Thresholds and features both come from these, so that many comparisons are ties."""


class MlCase:
    def __init__(self, b, *inputs, version=3):
        self.proto, self._inputs = b.proto(infer=False), inputs
        for opset in self.proto.opset_import:
            opset.version = version if opset.domain else opset.version

    def model(self, **options):
        return model_of(self.proto, **options)

    def sample(self):
        return list(self._inputs)


def random_trees(rng, trees, most_branches, features, modes=MODES):
    """The attributes `nodes_*`, and each leaf's tree and number."""
    rows, leaves = [], []
    for tree in range(trees):
        children, open_nodes = {}, [0]
        for count in range(rng.integers(most_branches + 1)):
            children[open_nodes.pop(rng.integers(len(open_nodes)))] = pair = (2 * count + 1, 2 * count + 2)
            open_nodes += pair
        for node in range(2 * len(children) + 1):
            mode = f"BRANCH_{pick(rng, *modes)}" if node in children else "LEAF"
            test = (int(rng.integers(features)), mode, float(pick(rng, *EDGES)), int(rng.integers(2)))
            rows.append((tree, node, *children.get(node, (0, 0)), *test))
        leaves += [(tree, node) for node in open_nodes]
    names = "treeids nodeids truenodeids falsenodeids featureids modes values missing_value_tracks_true"
    return {
        f"nodes_{name}": column for name, column in zip(names.split(), zip(*rows, strict=True), strict=True)
    }, leaves


def random_votes(rng, leaves, targets, prefix):
    """For every target, for a few, or for one target in each tree. Weights are sometimes few, and so repeat."""
    style, weight = rng.integers(3), pick(rng, rng.normal, lambda: rng.integers(1, 3) / 4)
    rows = [
        (tree, node, int(target), float(weight()))
        for tree, node in leaves
        for target in (range(targets), rng.permutation(targets)[: rng.integers(1, 3)], [tree % targets])[style]
    ]
    names = ("treeids", "nodeids", "ids", "weights")
    return {f"{prefix}_{name}": column for name, column in zip(names, zip(*rows, strict=True), strict=True)}


def tree_regressor(rng, aggregate=None, transform="NONE", most_branches=None, features=None):
    b, targets = OnnxBuilder(), pick(rng, 1, 2, 9)
    features = features or pick(rng, 1, 3, 3, 200)
    most_branches = most_branches or pick(rng, 2, 12, 200)
    nodes, leaves = random_trees(rng, rng.integers(1, 40 if most_branches == 2 else 6), most_branches, features)
    votes = random_votes(rng, leaves, targets, "target")
    all_get_votes = len(votes["target_ids"]) == len(leaves) * targets  # Or else onnxruntime drops some base values.
    b.TreeEnsembleRegressor(
        b.input(8, features),
        n_targets=targets,
        aggregate_function=aggregate or pick(rng, "SUM", "SUM", "AVERAGE", "MIN", "MAX"),
        post_transform=transform,
        base_values=rng.normal(size=targets) if all_get_votes else None,
        **nodes | votes | ML,
    )
    return MlCase(b, rng.choice(np.append(EDGES, -np.float32(np.nan)), (8, features)))


def tree_ensemble(rng):
    """Of ai.onnx.ml 5, with tests for membership. Trees may share their branches."""
    b, count, leaves = OnnxBuilder(opset=21), int(rng.integers(1, 15)), 6
    modes, children = rng.integers(0, 7, count).astype(np.uint8), {}
    for side in ("true", "false"):
        later = rng.integers(np.arange(count) + 1, count + 4)
        children[f"nodes_{side}leafs"] = (later >= count).astype(int).tolist()
        children[f"nodes_{side}nodeids"] = np.where(later >= count, rng.integers(leaves, size=count), later).tolist()
    members = [
        each for _ in range((modes == 6).sum()) for each in (*rng.choice(EDGES[:-1], rng.integers(1, 4)), np.nan)
    ]
    b.TreeEnsemble(
        b.input(8, 3),
        n_targets=3,
        aggregate_function=int(rng.integers(4)),
        tree_roots=[0, int(rng.integers(count))],
        nodes_modes=numpy_helper.from_array(modes),
        nodes_featureids=rng.integers(3, size=count).tolist(),
        nodes_splits=numpy_helper.from_array(rng.choice(EDGES[:-1], count)),
        nodes_missing_value_tracks_true=rng.integers(2, size=count).tolist(),
        membership_values=numpy_helper.from_array(np.float32(members)) if members else None,
        leaf_targetids=rng.integers(3, size=leaves).tolist(),
        leaf_weights=numpy_helper.from_array(b.random(leaves)),
        **children | ML,
    )
    return MlCase(b, rng.choice(EDGES, (8, 3)), version=5)


def isolation_forest(rng):
    """As skl2onnx spells one out: each tree picks its features, and its leaf's number is looked up."""
    b, depths = OnnxBuilder(), []
    x = b.input(3, 4)
    for _ in range(rng.integers(2, 4)):
        nodes, leaves = random_trees(rng, 1, 6, 3, ["LEQ"])
        numbers = [node for _, node in leaves]
        votes = {"target_treeids": [0] * len(leaves), "target_ids": [0] * len(leaves), "target_nodeids": numbers}
        features = b.Gather(x, rng.permutation(4)[:3], axis=1)
        leaf = b.TreeEnsembleRegressor(features, n_targets=1, target_weights=np.float32(numbers), **nodes | votes | ML)
        sizes = rng.uniform(1, 9, len(leaves))
        size = b.LabelEncoder(b.Cast(leaf, to=7), keys_int64s=numbers, values_floats=sizes, **ML)
        depths.append(b.Add(b.Log(size), b.Mul(size, 0.5)))
    b.Sum(*depths)
    return MlCase(b, rng.choice(EDGES, (3, 4)))


def svm_classifier(rng, kernel, with_probabilities):
    b, (classes, features) = OnnxBuilder(), rng.integers(2, (6, 12)).tolist()
    counts, pairs = rng.integers(1, 7, classes), classes * (classes - 1) // 2
    platt = {"prob_a": rng.uniform(-3, -1, pairs), "prob_b": rng.normal(size=pairs)} if with_probabilities else {}
    b.SVMClassifier(
        b.input(3, features),
        outputs=2,
        classlabels_ints=(3 * np.arange(classes) - 2).tolist(),
        kernel_type=kernel,
        kernel_params=[0.5 / features, 0.3, float(pick(rng, 1, 3, 9))],
        vectors_per_class=counts.tolist(),
        support_vectors=rng.normal(size=counts.sum() * features),
        coefficients=rng.normal(size=counts.sum() * (classes - 1)),
        rho=rng.normal(size=pairs),
        **platt | ML,
    )
    return MlCase(b, rng.normal(size=(3, features)).astype(np.float32))


def linear_svm(rng):
    b, features = OnnxBuilder(), int(rng.integers(1, 6))
    vectors = {"n_supports": 9, "support_vectors": rng.normal(size=9 * features), "coefficients": rng.normal(size=9)}
    b.SVMRegressor(b.input(2, features), kernel_type="LINEAR", kernel_params=[1.0, 0.0, 1.0], rho=[0.5], **vectors | ML)
    return MlCase(b, rng.normal(size=(2, features)).astype(np.float32))


def sums_of_columns(rng):
    """As skl2onnx adds up an SVM's decisions for each class."""
    b, (rows, classes, terms) = OnnxBuilder(), rng.integers((1, 4, 2), (3, 8, 5)).tolist()
    x = b.input(rows, 9)

    def term():
        column = b.ArrayFeatureExtractor(x, [rng.integers(9)], **ML)
        column = b.Neg(column) if rng.integers(2) else column
        return b.Add(column, [1.0]) if rng.integers(2) else column

    b.Concat(*(b.Sum(*(term() for _ in range(terms))) for _ in range(classes)), axis=1)
    return MlCase(b, b.random(rows, 9))


def stft(rng, length=None):
    b, length = OnnxBuilder(), length or pick(rng, 1, 2, 4, 8, 32, 64, 6, 15, 12, 40, 48)
    signal = signal_of(rng, length + int(rng.integers(40)), int(rng.integers(1, 3))).T[..., None]
    window = b.constant(rng.random(length))
    b.STFT(b.input(*signal.shape), int(rng.integers(3, 30)), window, onesided=pick(rng, 1, 1, 0))
    return MlCase(b, np.ascontiguousarray(signal))


def _family(make, *arguments):
    return st.integers(0, 2**32).map(lambda seed: make(np.random.default_rng(seed), *arguments))


FAMILIES = {
    "trees": _family(tree_regressor),
    "isolation-forest": _family(isolation_forest),
    "svm-rbf": _family(svm_classifier, "RBF", True),
    "svm-linear": _family(linear_svm),
    "sums-of-columns": _family(sums_of_columns),
    "stft": _family(stft),
}
