"""Many runs at once: sweeps, cross-validation and comparisons."""
