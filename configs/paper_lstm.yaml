# The LSTM of the paper's Table 2, as the authors' code trains it: one model a task.
#   mindcraft train paper_lstm --data-dir data --workdir runs/task task=task inputs=V
# Published test F1 for that cell: 0.085.
base: paper_transformer
core: lstm
