.PHONY: board-kernels operators conformance weighted-layers corpus compile-time

board-kernels: setup ## Run more random layers in Renode than CI has time for, on both STM32 boards
	NNRIG_CAMPAIGN=1 $(BIN)/pytest -q -n auto -m renode tests/kernels/test_random_layers.py \
		tests/ops/test_weighted_layers.py tests/ops/test_conformance.py

operators: setup ## Write docs/operators.md from the registry
	$(BIN)/python tests/ops/operators_page.py

conformance: setup ## Run 300 fresh random layers of each operator and type against the interpreters
	$(BIN)/pytest -n auto --timeout 0 --hypothesis-profile campaign tests/ops/test_conformance.py

weighted-layers: setup ## Run 1,000 fresh random layers of each family with weights against the interpreters
	$(BIN)/pytest -n auto --timeout 0 --hypothesis-profile campaign -m "not renode" \
		tests/ops/test_weighted_layers.py tests/ops/test_onnx_options.py tests/ops/test_detection.py

corpus: setup ## Run every model in the folder NNRIG_CORPUS on every simulated board, for each --optimize
	NNRIG_CAMPAIGN=1 $(BIN)/pytest -n auto tests/test_corpus.py

compile-time: setup ## Time the compiler on models of 500 to 4,000 layers
	PYTHONPATH=tests:examples $(BIN)/python -m performance.compile_time
