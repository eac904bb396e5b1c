"""Measurements that need real time or real photos. Run each with python -m benchmarks.NAME."""
