.PHONY: pictures

pictures: setup ## Run public models on real pictures in Renode too (needs NNRIG_CORPUS)
	NNRIG_CAMPAIGN=1 $(BIN)/pytest -q tests/processing/test_public_pictures.py
