"""The code blocks of the README and the manual."""

import re

from sabal.project import PROJECT

PAGES = [PROJECT / "README.md", PROJECT / "CHANGELOG.md", *sorted(PROJECT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text("utf-8"))


def tutorial_commands():
    steps = ("install", "try", "train", "predict", "paper", "cluster")
    return dict(zip(steps, blocks(PROJECT / "docs/tutorial.md", "sh"), strict=True))


def readme_commands():
    """For installing, a study, a clone, more commands and a cluster."""
    return dict(zip(("install", "study", "clone", "more", "cluster"), blocks(PAGES[0], "sh"), strict=True))
