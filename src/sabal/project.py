"""Where things are: sabal's own files, in the checkout or the installed package, and those of the study here."""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parent
PROJECT = PACKAGE / "bundled" if (PACKAGE / "bundled").exists() else PACKAGE.parents[1]
WORKFLOW = PROJECT / "workflow" / "Snakefile"
SCHEMA = "config.schema.json"

RESULTS = Path("results")
STATE = Path(".sabal")
