"""`python -m compatibility surface` adds what is new to the snapshots, and `release` stores this version's files."""

import sys

from compatibility.stored_files import store_release
from compatibility.surfaces import SNAPSHOTS, SURFACES, promised

if sys.argv[1:] == ["release"]:
    print(f"Wrote {store_release()}.")
else:
    for name, lines in SURFACES.items():
        before = promised(name)
        after = before | set(lines())  # a promise is never taken back by this command
        (SNAPSHOTS / f"{name}.txt").write_text("".join(f"{line}\n" for line in sorted(after)))
        print(f"{name}: {len(after - before)} new of {len(after)}")
