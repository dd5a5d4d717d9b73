"""The benchmarks. README.md has the method."""
