# The paper's LSTM under the causal protocol, on all three tasks at once, with an earlier stop.
#   mindcraft train lstm --data-dir data --workdir runs/lstm
# docs/results.md has its scores.
base: transformer
core: lstm
