"""Each module here defines one `WORKLOAD`, which the runner finds by itself."""
