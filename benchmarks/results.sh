#!/usr/bin/env bash
# The runs behind docs/results.md. Run it from the checkout; finished runs are skipped.
# Usage: benchmarks/results.sh real TRANSCRIPTS OUT | language_model TRANSCRIPTS OUT URL | moves TRANSCRIPTS OUT | fine_tuning TRANSCRIPTS OUT | plans OUT | beliefs OUT | simulated OUT | large OUT
set -euo pipefail
export PYTHONPATH=.

real() {
  local out=$2
  mindcraft build "$1" --data-dir "$out/data"
  crossval() { echo "== $1" && mindcraft crossval "$2" --data-dir "$out/data" --workdir "$out/$1" "${@:3}"; }
  crossval grounded grounded seeds=5
  python benchmarks/untuned.py "$out/grounded"
  crossval transformer transformer inputs=D
  mindcraft evaluate "$out/transformer" --perturb no-chat,shuffled-chat,other-chat
  crossval lstm lstm inputs=D
  crossval minilm transformer inputs=D min_epochs=0 patience=2 text_encoder=sentence-transformers/all-MiniLM-L6-v2
  for ablation in NoRecipes NoCues NoPopups; do
    crossval "$ablation" grounded "model=benchmarks.ablations:$ablation"
  done
  crossval no-chat grounded inputs=none
}

# The server must offer SmolLM2-135M-Instruct as smollm2-135m.
language_model() {
  mindcraft build "$1" --data-dir "$2/data"
  mindcraft ask --endpoint "$3" --model smollm2-135m --data-dir "$2/data" --split crossval --workdir "$2/smollm2"
}

moves() {
  local out=$2
  mindcraft build "$1" --data-dir "$out/data"
  crossval() { echo "== $1" && mindcraft crossval "$2" --data-dir "$out/data" --workdir "$out/$1" seeds=5 "${@:3}"; }
  crossval grounded_reader grounded_reader
  mindcraft evaluate "$out/grounded_reader" --perturb no-chat,shuffled-chat,other-chat
  crossval moves moves
  crossval moves-minilm moves text_encoder=sentence-transformers/all-MiniLM-L6-v2
  for run in grounded_reader moves moves-minilm; do
    python benchmarks/untuned.py "$out/$run"
  done
}

# The smallest of Google's BERTs: frozen, with LoRA and in full.
fine_tuning() {
  local out=$2
  mindcraft build "$1" --data-dir "$out/data"
  crossval() {
    mindcraft crossval "$2" --data-dir "$out/data" --workdir "$out/$1-$way" \
      text_encoder=google/bert_uncased_L-2_H-128_A-2 "text_training=$way" "${@:3}"
  }
  for way in frozen lora full; do
    crossval moves moves
    crossval beliefs transformer inputs=D width=128 epochs=10
  done
  mindcraft compare "$out"/moves-{frozen,lora,full}
  mindcraft compare "$out"/beliefs-{frozen,lora,full}
}

plans() {
  local out=$1
  mindcraft simulate "$out/games" --games 200 --seed 1 --plans authors --no-video
  mindcraft build "$out/games" --data-dir "$out/data"
  crossval() { echo "== $1" && mindcraft crossval "$2" --data-dir "$out/data" --workdir "$out/$1" seeds=5 "${@:3}"; }
  crossval graph plans
  crossval graph-no-chat plans inputs=none
}

# The belief model is trained on other games than those of the plan models.
beliefs() {
  local out=$1
  mindcraft simulate "$out/games" --games 200 --seed 1 --plans authors --no-video
  mindcraft simulate "$out/other-games" --games 300 --seed 2 --plans authors --no-video
  mindcraft build "$out/games" --data-dir "$out/data"
  mindcraft build "$out/other-games" --data-dir "$out/other-data"
  mindcraft train grounded --data-dir "$out/other-data" --workdir "$out/believer" \
    epochs=15 weight_decay=0.002 learning_rate=0.01
  mindcraft evaluate "$out/believer"
  crossval() { mindcraft crossval plans --data-dir "$out/data" --workdir "$out/$1" seeds=3 "beliefs=$2"; }
  crossval none none
  crossval noise noise
  crossval predicted "$out/believer"
  crossval answers answers
  mindcraft compare "$out"/{noise,none,predicted,answers}
}

simulated() {
  local out=$1
  # The first 64 games of 257 to 512 seconds, which are all padded to one length.
  python - "$out/games/main_logs" <<'PYTHON'
import itertools, pathlib, sys
from mindcraft_jax import simulate_game, write_release_game

fitting = (index for index in itertools.count() if 257 <= simulate_game(0, index, video=False).game.seconds <= 512)
for index in itertools.islice(fitting, 64):
    game = simulate_game(0, index).game
    write_release_game(game, pathlib.Path(sys.argv[1], game.name))
PYTHON
  mindcraft build "$out/games" --data-dir "$out/data"
  sweep() { mindcraft sweep "$2" --data-dir "$out/data" --workdir "$out/$1" "${@:3}"; }
  sweep grounded grounded grid.inputs=none,D,V,D+V epochs=10 batch_size=8 weight_decay=0.005
  sweep paper transformer grid.inputs=D,V,D+V grid.core=transformer,lstm width=128 epochs=2 \
    text_encoder=google/bert_uncased_L-2_H-128_A-2
}

large() {
  local out=$1
  mindcraft simulate "$out/games" --games 1000 --seed 1 --no-video
  mindcraft build "$out/games" --data-dir "$out/data"
  mindcraft sweep grounded --data-dir "$out/data" --workdir "$out/grounded" \
    grid.inputs=none,D grid.plan=true,false epochs=8 weight_decay=0.0005 learning_rate=0.01
}

case "${1:-} $#" in
  "real 3" | "language_model 4" | "moves 3" | "fine_tuning 3" | "plans 2" | "beliefs 2" | "simulated 2" | "large 2") "$@" ;;
  *)
    sed -n 's/^# Usage/usage/p' "$0" >&2
    exit 2
    ;;
esac
