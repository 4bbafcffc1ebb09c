"""Worker: times the PyTorch baseline. Its views are on the device before the clock starts. Prints JSON."""

import argparse
import json
import time
from collections.abc import Callable, Sequence
from typing import Any

import torch

from benchmarks.torch_baseline import Baseline, DenseView, densify, make_optimizer, train_step
from benchmarks.workers import end_turn
from benchmarks.workload import RandomText, peak_host_megabytes, synthetic_games
from mindcraft_jax import Game, make_view
from mindcraft_jax.tasks.beliefs import TASKS


def time_baseline(
    core: str,
    inputs: str,
    games: Sequence[Game],
    precision: str,
    *,
    skip_cnn: bool = False,
    turns: int = 1,
    evaluates: bool = True,
) -> dict[str, Any]:
    """An epoch of training, in so many turns, and a pass of evaluation."""
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    # Left alone, PyTorch gives cuDNN TensorFloat-32 and its other products float32.
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = precision != "float32"
    model = Baseline(core, skip_cnn=skip_cnn).to(device)
    model.forward = torch.autocast(device.type, torch.bfloat16, enabled=precision == "bfloat16")(
        model.forward
    )
    optimizer = make_optimizer(model)

    def placed(view: DenseView) -> DenseView:
        return DenseView(
            *(part.to(device) if torch.is_tensor(part) else part for part in vars(view).values())
        )

    examples = []
    for game in games:
        for view in (make_view(game, player, "paper") for player in (1, 2)):
            texts = [line.text for line in view.utterances]
            vectors = dict(zip(texts, RandomText().encode(texts), strict=True))
            targets = torch.tensor([TASKS["status"].target(question) for question in view.questions])
            examples.append((placed(densify(view, vectors, inputs)), targets.to(device)))

    def train(view: DenseView, targets: torch.Tensor) -> None:
        train_step(model, optimizer, view, "q21", targets)

    @torch.no_grad()
    def evaluate(view: DenseView, _: torch.Tensor) -> None:
        model(view, "q21").cpu()

    def seconds_for(work: Callable, chosen: Sequence[tuple]) -> float:
        started = time.perf_counter()
        for example in chosen:
            work(*example)
        if device.type == "cuda":
            torch.cuda.synchronize()
        return time.perf_counter() - started

    # A GPU tunes its kernels for each length; a CPU needs only one step to warm up.
    warm_up = examples if device.type == "cuda" else examples[:1]
    seconds_for(train, warm_up)
    epoch = 0.0
    for turn in range(turns):
        end_turn()
        epoch += seconds_for(train, examples[turn::turns])
    measured = {"epoch_seconds": epoch, "host_megabytes": peak_host_megabytes(), "device": device.type}
    if not evaluates:
        return measured
    end_turn()
    model.eval()
    seconds_for(evaluate, warm_up)
    measured["evaluation_seconds"] = seconds_for(evaluate, examples)
    measured["device_megabytes"] = torch.cuda.max_memory_allocated() / 1e6 if device.type == "cuda" else 0
    return measured


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("core")
    parser.add_argument("inputs")
    parser.add_argument("games", type=int)
    parser.add_argument("precision")
    parser.add_argument("--skip-cnn", action="store_true")
    parser.add_argument("--turns", type=int, default=1, help="parts to time the epoch in")
    args = parser.parse_args()
    games = synthetic_games(args.games)
    measured = time_baseline(
        args.core, args.inputs, games, args.precision, skip_cnn=args.skip_cnn, turns=args.turns
    )
    print(json.dumps(measured))


if __name__ == "__main__":
    main()
