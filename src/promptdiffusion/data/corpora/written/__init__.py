"""The project's own model-written texts, which range over many more subjects than any of the public corpora.

Each file has one item a line, in parts that are separated by " | ".
"""

from pathlib import Path

from promptdiffusion.data.corpora.material import Group, Material
from promptdiffusion.files import read_text

CREDIT = (
    "Records, prompts, classes, reviews, news and rewrites that a language model wrote for this project (Apache-2.0)."
)


def material(folder: Path | None) -> Material:
    own = Material(CREDIT)
    for facts, *texts in _lines("records"):
        own.records.append(Group({"attributes": dict(fact.split(" = ", 1) for fact in facts.split(" ;; "))}, texts))
    own.answers = [Group({"prompt": prompt}, texts) for prompt, *texts in _lines("prompts")]
    own.classes = [Group({"attributes": {"label": label}}, texts) for label, *texts in _lines("classes")]
    own.paraphrases = [Group({}, texts) for texts in _lines("rewordings")]
    own.edits = [Group({"prompt": how, "edit": source}, [text]) for how, source, text in _lines("edits")]
    for kind, thing, good, bad in _lines("reviews"):
        for sentiment, text, opposite in (("positive", good, bad), ("negative", bad, good)):
            label = {"sentiment": sentiment}
            own.labelled.append(Group({"attributes": label | ({} if kind == "other" else {"domain": kind})}, [text]))
            own.edits.append(Group({"attributes": label, "edit": opposite}, [text]))
            asked = {"prompt": f"Write a review of {thing}.", "attributes": label}
            own.answers.append(
                Group(asked if len(text) % 2 else {"prompt": f"Write a {sentiment} review of {thing}."}, [text])
            )
    for topic, subject, text in _lines("news"):
        own.labelled.append(Group({"attributes": {"topic": topic, "domain": "news"}}, [text]))
        # A prompt that does not match its text would teach the model to stray.
        if any(word[:5] in text.lower() for word in subject.lower().split() if len(word) > 3):
            prompt = {"prompt": f"Write a news story about {subject}."}
            own.answers.append(Group(prompt if len(text) % 3 else {"attributes": {"topic": subject}}, [text]))
    own.prose = [Group({}, group.texts) for group in (*own.answers, *own.paraphrases)]
    return own


def _lines(name: str) -> list[list[str]]:
    return [line.split(" | ") for line in read_text(Path(__file__).with_name(f"{name}.txt")).splitlines()]
