# The architecture of Bara et al. (2023) for missing recipes, at their settings. They train a model a task.
#   mindcraft train plans_2023 --data-dir data --workdir runs/own task=own_missing
# docs/reference/tasks.md says where it differs from their code.
model: acquisition
protocol: causal
task: [own_missing, partner_missing]
inputs: D+V
core: lstm
dropout: 0.5
batch_size: 2
optimizer: adamw
learning_rate: 1e-5
weight_decay: 1e-4
clip_norm: 1e9
epochs: 200
min_epochs: 15
patience: 5
