"""A screen for tiny models, whose random encoder cannot tell labels and whose decoder garbles."""

from promptdiffusion.augmentation.screening import Screen, Verdict


def open_screen(patch, *, faults_too=False):
    """Any label and any wording pass. Copies and leaks are still caught, unless `faults_too`."""
    patch.setattr(Screen, "judge", lambda _, texts, labels: [Verdict(1, 1)] * len(texts))
    patch.setattr(Screen, "are_fluent", lambda _, texts: [True] * len(texts))
    patch.setattr(Screen, "_is_broken", lambda _, text: not text.isprintable() or not text.strip())
    if faults_too:
        patch.setattr(Screen, "fault", lambda *_: "")
