.PHONY: planted-faults bench-simulate

planted-faults: setup ## Plant each fault in the example product, and run it on every board (NNRIG_CORPUS adds FreeRTOS)
	NNRIG_CAMPAIGN=1 $(BIN)/pytest -q -n auto tests/simulate/test_planted.py tests/simulate/test_example.py

bench-simulate: setup ## Time a simulation with and without watching, and weigh ten minutes of sound
	@$(BIN)/python benchmarks/simulate.py
