# The bench suites on every board, and the long campaigns of the agent and the link.
BENCH_BOARDS := $(notdir $(wildcard boards/*))
BENCH := $(BIN)/robot --console dotted

.PHONY: robot-boards robot-serial power-cuts fuzz noise bench-link

robot-boards: setup ## Run the bench suites on the simulated boards that `make test` leaves out
	printf '%s\n' $(filter-out nucleo-f429zi,$(BENCH_BOARDS)) | xargs -P 2 -I {} \
	    $(BENCH) --outputdir build/robot-{} --name {} --variable TARGET:renode:{} robot_tests/bench

robot-serial: setup ## Run the bench suites on serial:URL: PORT=..., or else a simulated BOARD
ifdef PORT
	$(BENCH) --outputdir build/robot-serial --variable "TARGET:serial:$(PORT)" robot_tests/bench
else
	port=$$($(BIN)/nnrig flash --board $(BOARD) --sim | sed -n 's/.*--target serial://p') && \
	    trap '$(BIN)/nnrig boards --board $(BOARD) --stop' EXIT && \
	    $(BENCH) --outputdir build/robot-serial --variable "TARGET:serial:$$port" robot_tests/bench
endif

power-cuts: setup ## Cut the fake flash's power in larger updates, and at more pairs of operations
	NNRIG_CAMPAIGN=1 $(BIN)/pytest -q -s --timeout 0 tests/agent/test_power_cuts.py

fuzz: setup ## Give the agent a million libFuzzer cases under ASan and UBSan (needs clang)
	NNRIG_CAMPAIGN=1 $(BIN)/pytest -q -s --timeout 0 tests/agent/test_fuzz.py -k million

noise: setup ## Run 1,000 inferences over a noisy line on each simulated board
	for board in $(BENCH_BOARDS); do \
	    $(BENCH) --outputdir build/noise-$$board --variable TARGET:renode:$$board --variable RUNS:1000 \
	        robot_tests/bench/link.robot || exit; \
	done

bench-link: setup ## Count the share of payload in the bytes on the serial line (BOARD=...)
	@$(BIN)/python benchmarks/link.py renode:$(BOARD)
