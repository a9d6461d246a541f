"""`nnrig renode`"""

import pytest

from nnrig.toolchain.install import RENODE_VERSION


@pytest.mark.renode
def test_renode_starts_with_the_users_arguments(nnrig, tmp_path):
    result = nnrig("renode", "--", "--version", TMPDIR=tmp_path, XDG_CONFIG_HOME=tmp_path)

    assert result.returncode == 0 and f"v{RENODE_VERSION}" in result.stdout


@pytest.mark.slow
def test_without_renode_the_next_step_is_setup(nnrig, tmp_path):
    result = nnrig("renode", NNRIG_CACHE=tmp_path, PATH=tmp_path)

    assert result.returncode == 3 and "nnrig setup" in result.stderr
