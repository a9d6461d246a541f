# The server's benchmark and campaign.
.PHONY: bench-server fuzz-server

bench-server: setup ## Time the server's overhead, and weigh it under sixteen clients
	@PYTHONPATH=tests $(BIN)/python benchmarks/server.py

fuzz-server: setup ## Send many more of Schemathesis's requests to a server of its own
	NNRIG_CAMPAIGN=1 $(BIN)/pytest -q --timeout 0 tests/server -k schemathesis
