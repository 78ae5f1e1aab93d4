"""A map of example texts, on which any plan has a place."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import normalize

# Related subjects are neighbours on the ring.
SUBJECTS = {
    "Food": ("The soup was hot and tasty.", "This restaurant serves good pasta.", "We baked a cake for tea."),
    "Travel": ("The train leaves at noon.", "Our hotel room was quiet.", "We spent our holiday on the beach."),
    "Weather": ("Heavy rain fell all night.", "A storm is coming from the west.", "It is a cold, snowy morning."),
    "Animals": ("The dog ran after the ball.", "Our cat sleeps all day.", "Birds are nesting in the garden."),
    "Sport": ("Our team won the football match.", "She scored in the last minute.", "He trains for a marathon."),
    "Music, film": ("The band played a great concert.", "The film has a sad ending.", "She is learning the piano."),
    "Computers": ("My laptop will not start.", "I forgot my password.", "The new app is full of bugs."),
    "Shopping": ("My parcel has not arrived.", "Thank you for your order.", "I would like a refund."),
}
SPREAD = 0.14  # in radians, between the texts of a subject
SHARPNESS = 18.0  # the cosines of pure noise differ by about 0.05, and must leave it near the middle


class Place(NamedTuple):
    x: float  # the examples lie on the unit circle
    y: float
    text: str  # for a plan, the example that is most like it


def _on_ring(subject: int, offset: float, text: str) -> Place:
    angle = math.tau * (subject + 0.5) / len(SUBJECTS) + offset
    return Place(math.sin(angle), -math.cos(angle), text)


NAMES = [_on_ring(number, 0, name) for number, name in enumerate(SUBJECTS)]
EXAMPLES = [
    _on_ring(number, (place - 1) * SPREAD, text)
    for number, texts in enumerate(SUBJECTS.values())
    for place, text in enumerate(texts)
]


class PlanMap:
    """Each example pulls a plan towards itself, by their likeness. Two axes of a projection would mix the subjects."""

    def __init__(self, encode: Callable[[Sequence[str]], Tensor]) -> None:
        self._examples = _directions(encode([example.text for example in EXAMPLES]))

    def places(self, plans: Tensor) -> list[Place]:
        """For plans `[B, K, D]`."""
        pulls = (SHARPNESS * _directions(plans) @ self._examples.T).softmax(1)
        points = pulls @ torch.tensor([example[:2] for example in EXAMPLES])
        return [Place(x, y, EXAMPLES[at].text) for (x, y), at in zip(points.tolist(), pulls.argmax(1), strict=True)]


def _directions(plans: Tensor) -> Tensor:
    return normalize(plans.flatten(1).float().cpu())
