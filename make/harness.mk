# The harness's campaign, benchmark and keyword pages.
.PHONY: mutations bench-harness keywords

mutations: setup ## Plant each known fault in a copy of the sources, and see that verify names its layer
	NNRIG_CAMPAIGN=1 $(BIN)/pytest -q -n auto tests/mutations

bench-harness: setup ## Time a warm verify and the matrix, and weigh eval (BOARD=...)
	@PYTHONPATH=tests:examples $(BIN)/python benchmarks/harness.py renode:$(BOARD)

robot: keywords
keywords: $(INSTALLED) ## Write the Robot library's reference to build/keywords.html
	$(BIN)/libdoc --name nnrig nnrig.robot.Nnrig build/keywords.html
