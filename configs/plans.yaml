# Finds the recipes that the observer and the partner lack, on the graph of the observer's plan.
#   mindcraft crossval plans --data-dir data --workdir runs/plans seeds=5
# inputs=none shows what it can do without chat. docs/reference/results.md has its scores.
model: graph
protocol: causal
task: [own_missing, partner_missing]
inputs: D
text_encoder: mentions
width: 16
dropout: 0
batch_size: 16
learning_rate: 0.03
schedule: cosine
weight_decay: 1e-4
early_stopping: false
epochs: 12
