"""One module for each suite, with its WORKLOADS and a `run`; bench/__main__.py lists them."""
