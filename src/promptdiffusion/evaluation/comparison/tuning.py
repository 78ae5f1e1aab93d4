"""Choosing a rival's guidance strength on development data."""

from collections.abc import Sequence

Trial = tuple[float, float, float]  # guidance, control and perplexity

MOST_PERPLEXITY = 2.0  # times the most fluent trial's: gibberish can meet any control
TIE = 1.0  # points of control


def best_strength(trials: Sequence[Trial]) -> float:
    """The best control among the fluent trials and, of those that tie, the most fluent."""
    limit = MOST_PERPLEXITY * min(perplexity for _, _, perplexity in trials)
    fluent = [trial for trial in trials if trial[2] <= limit]
    best = max(control for _, control, _ in fluent)
    return min((trial for trial in fluent if trial[1] >= best - TIE), key=lambda trial: trial[2])[0]
