# A small model that keeps a state for each material. It needs no BERT, and no plan or video.
#   mindcraft crossval grounded --data-dir data --workdir runs/grounded seeds=5
# Add inputs=D+V for games with video. docs/results.md has its scores.
model: grounded
protocol: causal
task: [status, knowledge, task]
inputs: D
text_encoder: mentions
width: 16
dropout: 0.2
batch_size: 16
learning_rate: 0.02
weight_decay: 0.02
# Weight decay does the work of early stopping, so no games need be held out.
early_stopping: false
epochs: 40
