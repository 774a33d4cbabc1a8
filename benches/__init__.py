"""Benchmarks of ticktable beside its peers: `python -m benches --help`."""
