"""Where the paper's model loses, in sentences that follow from the scores."""

from promptdiffusion.research.comparison.entries import title_of
from promptdiffusion.research.comparison.scoring import DIVERSITY, Comparison
from promptdiffusion.research.comparison.tasks import CONTROL
from promptdiffusion.research.report import HUMAN, OURS


def where_we_lose(comparison: Comparison) -> list[str]:
    """A line for each task that has both our samples and another system's. Intervals play no part."""
    lines = []
    for task in comparison.judges:
        rows = {name.split("/")[0]: row.scores for name, row in comparison.rows.items() if name.endswith(f"/{task}")}
        ours, rivals = rows.get(OURS), [system for system in rows if system not in (OURS, HUMAN)]
        if ours is None or not rivals:
            continue
        measures = {"better control": (CONTROL[task], 1), "lower perplexity": ("Perplexity", -1)}
        ahead = {
            phrase: [system for system in rivals if sign * (rows[system][measure].value - ours[measure].value) > 0]
            for phrase, (measure, sign) in (measures | {"more diversity": (DIVERSITY, 1)}).items()
        }
        ahead["all three at once"] = [system for system in rivals if all(system in own for own in ahead.values())]
        found = (f"{phrase.capitalize()}: {'; '.join(map(title_of, own)) or 'none'}." for phrase, own in ahead.items())
        lines.append(f"- **{task}.** {' '.join(found)}")
    return lines
