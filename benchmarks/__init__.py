"""textembed beside its peers. `python -m benchmarks --help` says how to run the suites, `harness` how to write one."""
