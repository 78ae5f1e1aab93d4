"""Choosing a rival's guidance strength on development data."""

from collections.abc import Callable, Sequence

Trial = tuple[float, float, float]  # guidance, control and perplexity

MOST_PERPLEXITY = 2.0  # times the most fluent trial's: gibberish can meet any control
TIE = 1.0  # points of control
MOST_FURTHER_TRIALS = 2


def search(strengths: Sequence[float], attempt: Callable[[float], Trial]) -> list[Trial]:
    """Try each strength and, if the weakest or the strongest wins, go on that way."""
    trials = [attempt(strength) for strength in sorted(strengths)]
    for _ in range(MOST_FURTHER_TRIALS):
        best = best_strength(trials)
        if best == trials[-1][0]:
            trials.append(attempt(best * 2))
        elif best == trials[0][0]:
            trials.insert(0, attempt(best / 2))
    return trials


def best_strength(trials: Sequence[Trial]) -> float:
    """The best control among the fluent trials and, of those that tie, the most fluent."""
    limit = MOST_PERPLEXITY * min(perplexity for _, _, perplexity in trials)
    fluent = [trial for trial in trials if trial[2] <= limit]
    best = max(control for _, control, _ in fluent)
    return min((trial for trial in fluent if trial[1] >= best - TIE), key=lambda trial: trial[2])[0]
