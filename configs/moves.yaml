# Reads each line's dialogue move and items, from its words and the chat before it.
#   mindcraft crossval moves --data-dir data --workdir runs/moves seeds=5
# text_encoder=sentence-transformers/all-MiniLM-L6-v2 adds pretrained vectors. docs/reference/results.md has the scores.
model: reader
protocol: causal
task: move
inputs: D
text_encoder: mentions
plan: false
batch_size: 16
loss_over: answers
learning_rate: 0.03
schedule: cosine
weight_decay: 0.08
clip_norm: 100
early_stopping: false
epochs: 30
