"""benchmarks/gpu.py, at a small scale on the processor, so that it works on the day there is a card."""

import re
import subprocess
import sys

from sabal.project import PROJECT


def test_every_part_gives_its_ratios_and_names_a_missing_peer():
    command = [sys.executable, PROJECT / "benchmarks/gpu.py", "--small", "finetune", "strong", "tutorials", "seeds"]
    output = subprocess.run(command, capture_output=True, text=True).stdout
    subjects = re.findall(r"(?m)^(?:met|MISSED) +(.+?): .* a ratio of \d", output)
    assert len(subjects) == 6 and "FAILED" not in output, output
    assert "skipped: airbench" in output
