"""The benchmarks, their judges and reports."""
