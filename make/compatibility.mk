.PHONY: surface stored-files

surface: setup ## Add new public names to the snapshots in tests/compatibility
	PYTHONPATH=tests:examples $(BIN)/python -m compatibility surface

stored-files: test-tools ## At a release: store this version's files, which all later ones must open
	PYTHONPATH=tests:examples $(BIN)/python -m compatibility release
