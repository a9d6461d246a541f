.PHONY: platforms

platforms: setup ## Verify kws on each platform that Renode ships (needs NNRIG_CORPUS)
	NNRIG_CAMPAIGN=1 $(BIN)/pytest -q -rP -n auto tests/debugger/test_in_renode.py -k kws
