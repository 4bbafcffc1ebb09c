# The Transformer of the paper's Table 2, as the authors' code trains it: one model a task.
#   mindcraft train paper_transformer --data-dir data --workdir runs/status task=status inputs=V
# Published test F1 for that cell: 0.536.
protocol: paper
core: transformer
task: status
inputs: D+V
batch_size: 1
learning_rate: 1e-3
weight_decay: 1e-4
dropout: 0.2
epochs: 1000
min_epochs: 100
patience: 20
