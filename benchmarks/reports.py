"""What the benchmarks of a user's own data share."""


def table(title, frame):
    lines = [["", *frame.columns], ["---"] * (len(frame.columns) + 1)]
    lines += [[name, *(f"{value:.1f}".removesuffix(".0") for value in row)] for name, row in frame.iterrows()]
    return f"\n## {title}\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines)


def gain(scores):
    return scores - scores[["none", "duplication"]].max()
