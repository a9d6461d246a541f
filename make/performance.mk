.PHONY: bench bench-native counts coverage kernel-costs

MODELS ?= $(or $(NNRIG_CORPUS),examples)
bench: setup ## Estimate time, RAM and flash beside a baseline and the records (MODELS=folder BOARD=... OPTIMIZE=... BASELINE=... SAVE=1)
	@$(BIN)/python benchmarks/models.py "$(MODELS)" --board "$(BOARD)" $(if $(OPTIMIZE),--optimize $(OPTIMIZE)) \
	    $(if $(BASELINE),--baseline "$(BASELINE)") $(if $(filter-out 0,$(SAVE)),--save)

counts: setup ## Store the instructions and cycles that the tests hold against regression
	PYTHONPATH=tests:examples $(BIN)/python -m performance.counts

ROUNDS ?= 10
coverage: setup ## Show what the random layers reach of the kernels and the passes (ROUNDS=...)
	PYTHONPATH=tests:examples $(BIN)/python -m reach $(ROUNDS)

.PHONY: bench-native kernel-costs
bench-native: setup ## Time .tflite files on native and on LiteRT with XNNPACK (FILES=...)
	@$(BIN)/python benchmarks/native.py $(or $(FILES),examples/shapes.tflite)

kernel-costs: setup ## Compare the cycles and the code in each kernel's record with measurements (MODELS=folders)
	PYTHONPATH=tests:examples $(BIN)/python -m performance.kernel_costs $(MODELS)
