"""Real Kafka brokers and databases on loopback, for the sandbox, the demo, the tests and the benchmarks."""
