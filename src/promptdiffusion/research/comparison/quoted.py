"""Published figures, as their authors give them, and the rows of ours that fall far short of them."""

from promptdiffusion.research.comparison.entries import TABLES
from promptdiffusion.research.comparison.scoring import Comparison
from promptdiffusion.research.comparison.tasks import CONTROL
from promptdiffusion.research.report import OURS

FAR_CONTROL, FAR_BERTSCORE, FAR_PERPLEXITY = 10, 2, 2  # points, points, and times

# Accuracy / perplexity. GPT-2's are from Li et al. 2022, Table 2, and the rest from Mirbeygi and Beigy, Table 1.
_TABLE_1 = {
    "gpt2": ("72.5 / 2.87", "89.5 / 4.72", "98.1 / 3.84"),
    "gpt2-beam": ("89.9 / 1.78", "93.0 / 3.31", "100 / 1.83"),
    "pplm": ("9.9 / 5.32",),
    "fudge": ("69.9 / 2.83", "27 / 7.96", "46.9 / 3.11"),
    "diffusion-lm": ("81.2 / 2.55", "90 / 5.16", "99.9 / 2.16"),
    "diffusion-lm-bert": ("77.4 / 2.68", "86.2 / 5.43", "99.9 / 2.68"),
    "masked-diffusion-lm-bert": ("82.9 / 2.30", "92.9 / 4.78", "100 / 2.08"),
    "diffusion-lef": ("81.7 / 2.46", "91.2 / 5.09", "99.9 / 2.14"),
    "diffusion-lef-bert": ("82.4 / 2.32", "92.4 / 4.82", "100 / 2.10"),
    OURS: ("83 / 2.30", "92.5 / 4.7", "99.9 / 2"),
}
# BLEU-4 / ROUGE-L / BERTScore, from Mirbeygi and Beigy, Table 2.
_TABLE_2 = {
    "pplm": ("1.6 / 19 / 41", "2 / 20 / 43"),
    "fudge": ("1.8 / 20 / 43", "2.1 / 22 / 46"),
    "diffusion-lm": ("7 / 28 / 89", "7.5 / 29 / 90"),
    "gpt2": ("6.1 / 26 / 88", "6.8 / 27 / 89"),
    OURS: ("10 / 30 / 92", "11 / 31 / 91"),
}
# The same three, from Gong et al. 2023, Table 1.
_QQP = {"diffuseq/paraphrase": "24.1 / 58.8 / 83.7"}
QUOTED = _QQP | {
    f"{system}/{task}": figures
    for table, tasks in ((_TABLE_1, ("semantic", "pos", "length")), (_TABLE_2, ("sentiment", "topic")))
    for system, row in table.items()
    for task, figures in zip(tasks, row, strict=False)
}


def is_far_below(comparison: Comparison, name: str) -> bool:
    """Perplexity and BERTScore depend on the judge, so they are taken relative to the paper's model on each side."""
    system, task = name.split("/")
    if system == OURS or name not in QUOTED or name not in comparison.rows:
        return False
    quoted, found, ours = _figures(name), comparison.rows[name].scores, comparison.rows.get(f"{OURS}/{task}")
    if task in TABLES["qqp"]:
        return found[CONTROL[task]].value < quoted[1] - FAR_CONTROL
    if task in TABLES["e2e"] and found[CONTROL[task]].value < quoted[0] - FAR_CONTROL:
        return True
    if ours is None:
        return False
    last, ours_quoted = quoted[-1], _figures(f"{OURS}/{task}")[-1]
    if task in TABLES["e2e"]:
        return found["Perplexity"].value / ours.scores["Perplexity"].value > FAR_PERPLEXITY * last / ours_quoted
    return ours.scores["BERTScore"].value - found["BERTScore"].value > ours_quoted - last + FAR_BERTSCORE


def _figures(name: str) -> list[float]:
    return [*map(float, QUOTED[name].split("/"))]
