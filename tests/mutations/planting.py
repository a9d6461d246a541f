import shutil

from nnrig.toolchain.paths import source_root


def planted(mutation, folder):
    """Copies the sources to `folder` with the fault in them, and gives the environment in which nnrig uses those."""
    for name in ("host", "firmware", "boards", "sim"):
        shutil.copytree(source_root() / name, folder / name)
    (folder / mutation.file).write_text((folder / mutation.file).read_text().replace(mutation.old, mutation.new))
    return {"PYTHONPATH": folder / "host", "NNRIG_SOURCES": folder}
