"""The campaigns that `make help` lists run the same tests as `make test`, on more cases and boards."""

import os

CAMPAIGN = bool(os.environ.get("NNRIG_CAMPAIGN"))
