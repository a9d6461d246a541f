.PHONY: installs manual windows docs

manual: setup ## Run the manual's commands as they stand, each on the board that it names
	NNRIG_CAMPAIGN=1 $(BIN)/pytest -q -n auto tests/manual/test_commands.py

installs: setup ## Install the wheel, the sdist and the last commit, each in a clean venv with an empty cache
	NNRIG_CAMPAIGN=1 $(BIN)/pytest -q --timeout 0 tests/test_installs.py

windows: setup ## Install the wheel in a Windows Python under Wine, and compare its work with this machine's
	$(BIN)/pytest -q --timeout 0 tests/windows/campaign.py

docs: $(INSTALLED) ## Build the manual as a site with search, in build/site, and check its links
	$(BIN)/mkdocs build --strict
