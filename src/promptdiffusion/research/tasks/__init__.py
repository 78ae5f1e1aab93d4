"""The benchmarks. Each folder is a suite of tasks that share their texts and judges."""
