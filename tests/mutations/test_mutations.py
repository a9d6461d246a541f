"""`nnrig verify` catches each planted fault and names its layer. `make mutations` plants them all."""

import json

import pytest

from mutations.catalogue import MUTATIONS, victim
from mutations.planting import planted
from nnrig.toolchain.paths import source_root
from support.campaign import CAMPAIGN

PLANTED = [
    pytest.param(each, id=each.name, marks=pytest.mark.slow if each.target == "native" else pytest.mark.renode)
    for each in MUTATIONS
    if each.in_ci or CAMPAIGN
]


@pytest.mark.parametrize("mutation", MUTATIONS, ids=lambda each: each.name)
def test_the_text_that_a_mutation_changes_is_still_there(mutation):
    found = (source_root() / mutation.file).read_text().count(mutation.old)
    assert found == 1, f"{mutation.file} has changed: update '{mutation.name}' in tests/mutations/catalogue.py"


@pytest.mark.parametrize("mutation", PLANTED)
def test_verify_names_the_faulty_layer_and_saves_a_case_that_fails_only_with_the_fault(nnrig, tmp_path, mutation):
    (tmp_path / "victim.tflite").write_bytes(victim())
    mutated = planted(mutation, tmp_path / "sources")

    run = nnrig("verify", "victim.tflite", "--target", mutation.target, "--json", **mutated)

    assert run.returncode == 1, run.stdout + run.stderr
    report = json.loads(run.stdout)
    print(report["summary"])
    assert report["diagnosis"]["name"] == mutation.layer
    assert report["diagnosis"]["cause"] in mutation.cause.split()
    assert mutation.says in report["summary"]
    replay = report["replay"].split()[1:]
    assert nnrig(*replay, **mutated).returncode == 1
    assert nnrig("verify", report["reproducer"]).returncode == 0
