# The paper's Transformer under the causal protocol, on all three tasks at once, with an earlier stop.
#   mindcraft train transformer --data-dir data --workdir runs/transformer
# docs/results.md has its scores.
protocol: causal
core: transformer
task: [status, knowledge, task]
inputs: D+V
batch_size: 1
learning_rate: 1e-3
epochs: 100
min_epochs: 10
patience: 10
