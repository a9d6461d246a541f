.PHONY: installs

installs: setup ## Install the wheel, the sdist and the last commit, each in a clean venv with an empty cache
	NNRIG_CAMPAIGN=1 $(BIN)/pytest -q --timeout 0 tests/test_installs.py
