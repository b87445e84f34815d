"""Properties of the parsers that we wrote. benchmarks/test_fuzz.py runs them for much longer."""
