"""Where the workflow, the scripts, the profile and the sample are: in the checkout, or inside the installed package."""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parent
PROJECT = PACKAGE / "bundled" if (PACKAGE / "bundled").exists() else PACKAGE.parents[1]
WORKFLOW = PROJECT / "workflow" / "Snakefile"
SCHEMA = "config.schema.json"
