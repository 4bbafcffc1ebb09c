"""Figures from Bara, CH-Wang and Chai, "MindCraft", EMNLP 2021."""

from typing import NamedTuple


class Published(NamedTuple):
    """Weighted F1: means of ten runs, each with the half-width of its interval."""

    test: float
    test_margin: float
    validation: float
    validation_margin: float


TABLE_2 = {
    ("status", "lstm", "D"): Published(0.451, 0.016, 0.511, 0.007),
    ("status", "lstm", "D+V"): Published(0.456, 0.016, 0.516, 0.009),
    ("status", "lstm", "V"): Published(0.450, 0.021, 0.519, 0.008),
    ("status", "transformer", "D"): Published(0.398, 0.022, 0.486, 0.009),
    ("status", "transformer", "D+V"): Published(0.439, 0.034, 0.512, 0.023),
    ("status", "transformer", "V"): Published(0.536, 0.015, 0.549, 0.009),
    ("knowledge", "lstm", "D"): Published(0.490, 0.010, 0.690, 0.004),
    ("knowledge", "lstm", "D+V"): Published(0.488, 0.009, 0.679, 0.007),
    ("knowledge", "lstm", "V"): Published(0.484, 0.006, 0.675, 0.008),
    ("knowledge", "transformer", "D"): Published(0.464, 0.029, 0.670, 0.015),
    ("knowledge", "transformer", "D+V"): Published(0.483, 0.011, 0.673, 0.009),
    ("knowledge", "transformer", "V"): Published(0.491, 0.015, 0.687, 0.007),
    ("task", "lstm", "D"): Published(0.081, 0.012, 0.140, 0.006),
    ("task", "lstm", "D+V"): Published(0.070, 0.013, 0.137, 0.005),
    ("task", "lstm", "V"): Published(0.085, 0.013, 0.140, 0.007),
    ("task", "transformer", "D"): Published(0.047, 0.013, 0.133, 0.009),
    ("task", "transformer", "D+V"): Published(0.056, 0.006, 0.129, 0.005),
    ("task", "transformer", "V"): Published(0.076, 0.014, 0.149, 0.007),
}
"""By task, core and inputs."""

HUMAN = {"status": 0.672, "knowledge": 0.587, "task": 0.452}
"""The human lines of the paper's Figure 5."""

AGREEMENT = {"status": 0.662, "knowledge": 0.613, "task": 0.362}
"""The share of pairs in which both players gave one answer, as the authors' plotting script has it."""


class Configuration(NamedTuple):
    """Means over the eight pilot games of one configuration."""

    utterances: float
    seconds: float
    agreement: tuple[float, float, float]
    """On status, knowledge and task."""


TABLE_1 = {
    ("shared", "shared"): Configuration(10, 265, (0.706, 0.529, 0.176)),
    ("shared", "disparate"): Configuration(15, 412, (0.654, 0.731, 0.231)),
    ("disparate", "shared"): Configuration(22, 485, (0.778, 0.593, 0.444)),
    ("disparate", "disparate"): Configuration(28, 469, (0.654, 0.385, 0.308)),
}
"""By skills, then knowledge."""
