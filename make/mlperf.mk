.PHONY: mlperf

mlperf: setup ## Run MLPerf Tiny's four models on every simulated board (NNRIG_CORPUS=...)
	NNRIG_CAMPAIGN=1 $(BIN)/pytest -q tests/mlperf
