"""Benchmarks of speed, accuracy and calibration. Run each as `python -m benchmarks.NAME`."""
