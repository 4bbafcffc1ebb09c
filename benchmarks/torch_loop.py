"""Worker: the tiny run of `loop.py` in plain PyTorch. It trains an epoch, saves, and prints its F1."""

import sys
from collections.abc import Iterator

import numpy as np
import torch
from torch import nn

from mindcraft_jax import Dataset, make_view
from mindcraft_jax.encoders.mentions import MentionEncoder
from mindcraft_jax.game.one_hots import PLAN_ROW_WIDTH, QUESTION_WIDTH, plan_rows, question_vector
from mindcraft_jax.game.vocabulary import KINDS
from mindcraft_jax.tasks.beliefs import TASKS
from mindcraft_jax.tasks.f1 import confusion_matrix, weighted_f1

WIDTH, UNANSWERED = 32, -100


class Model(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.core = nn.LSTM(2 + MentionEncoder.width + QUESTION_WIDTH, WIDTH)
        self.plan = nn.GRU(PLAN_ROW_WIDTH, 32)
        self.heads = nn.ModuleList(
            nn.Sequential(
                nn.Linear(32 + QUESTION_WIDTH + WIDTH, 512),
                nn.Dropout(0.2),
                nn.GELU(),
                nn.Dropout(0.2),
                nn.Linear(512, len(TASKS[kind].answers)),
            )
            for kind in KINDS
        )

    def forward(self, steps: torch.Tensor, plan: torch.Tensor, asked: list[int]) -> list[torch.Tensor]:
        recipe = self.plan(plan)[1].expand(len(asked), -1)
        x = torch.cat([recipe, steps[asked, -QUESTION_WIDTH:], self.core(steps)[0][asked]], 1)
        return [head(x) for head in self.heads]


def examples(dataset: Dataset, split: str) -> Iterator[tuple[tuple, torch.Tensor]]:
    """Yields each view's inputs, with its targets by task."""
    for view in (make_view(game, player) for game in dataset.games(split) for player in (1, 2)):
        if not view.questions:
            continue
        steps = np.zeros((view.steps, 2 + MentionEncoder.width + QUESTION_WIDTH), np.float32)
        vectors = MentionEncoder().encode([line.text for line in view.utterances])
        for line, vector in zip(view.utterances, vectors, strict=True):
            steps[line.second, :-QUESTION_WIDTH] = [line.player == 2, line.player == 1, *vector]
        for question in view.questions:
            steps[question.step, -QUESTION_WIDTH:] = question_vector(question.own, question.partner)
        plan = plan_rows(view.plan) if view.plan else np.zeros((1, PLAN_ROW_WIDTH), np.float32)
        classes = [[TASKS[kind].target(question) for question in view.questions] for kind in KINDS]
        targets = torch.tensor([[UNANSWERED if one is None else one for one in row] for row in classes])
        asked = [question.step for question in view.questions]
        yield (torch.from_numpy(steps), torch.from_numpy(plan), asked), targets


def main(data_dir: str) -> None:
    dataset, model = Dataset(data_dir), Model()
    optimizer = torch.optim.Adam(model.parameters(), lr=1e-3, weight_decay=1e-4)
    for inputs, targets in examples(dataset, "train"):
        optimizer.zero_grad()
        pairs = zip(model(*inputs), targets, strict=True)
        losses = [
            nn.functional.cross_entropy(logits, right, reduction="none").mean() for logits, right in pairs
        ]
        torch.stack(losses).mean().backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
    torch.save(model.state_dict(), "weights.pt")

    model.eval()
    with torch.no_grad():
        outputs = [(model(*inputs), targets) for inputs, targets in examples(dataset, "validation")]
    for at, kind in enumerate(KINDS):
        right = torch.cat([targets[at] for _, targets in outputs]).tolist()
        predicted = torch.cat([logits[at].argmax(1) for logits, _ in outputs]).tolist()
        answers = TASKS[kind].answers
        pairs = zip(right, predicted, strict=True)
        named = [(answers[one], answers[other]) for one, other in pairs if one != UNANSWERED]
        print(kind, weighted_f1(confusion_matrix(named, answers)))


if __name__ == "__main__":
    main(sys.argv[1])
