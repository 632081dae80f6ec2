"""sabal as a user has it: installed from its wheel in another environment, which borrows this one's libraries."""

import os
import shutil
import subprocess
import sys
import sysconfig
import venv

from studies import StudyFolder

from sabal.project import PROJECT


def make_environment(folder):
    venv.create(folder / "env", symlinks=True)
    python, [packages] = folder / "env/bin/python", folder.glob("env/lib/*/site-packages")
    (packages / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    for module in ("pip", "snakemake"):
        python.with_name(module).write_text(f'#!/bin/sh\nexec "{python}" -m {module} "$@"\n')
        python.with_name(module).chmod(0o755)
    return python


def repository(folder):
    """A git repository of the project as it is now."""
    ignored = shutil.ignore_patterns("__pycache__")
    for part in ("src", "workflow", "scripts", "slurm", "containers", "envs", "sample"):
        shutil.copytree(PROJECT / part, folder / part, ignore=ignored)
    for file in ("pyproject.toml", "README.md", "LICENSE", "config.yaml", "config.schema.json", ".gitignore"):
        shutil.copy(PROJECT / file, folder)
    for command in ("init --quiet", "add .", "-c user.name=test -c user.email=test commit --quiet -m all"):
        subprocess.run(["git", *command.split()], cwd=folder, check=True)
    return folder


def install(folder):
    python = make_environment(folder)
    build = [sys.executable, "-m", "hatchling", "build", "--target=wheel", f"--directory={folder}"]
    subprocess.run(build, cwd=PROJECT, check=True)
    subprocess.run(
        [python, "-m", "pip", "install", "--no-index", "--ignore-installed", "--no-deps", *folder.glob("*.whl")],
        check=True,
    )


class InstalledStudy(StudyFolder):
    def __init__(self, path, installed):
        super().__init__(path)
        self.programs = installed / "env/bin"

    def variables(self):
        variables = {name: value for name, value in (os.environ | self.environment).items() if name != "PYTHONPATH"}
        return variables | {"PATH": f"{self.programs}{os.pathsep}{variables['PATH']}"}

    def shell(self, script, succeeds=True):
        done = subprocess.run(
            ["bash", "-e", "-c", script],
            cwd=self.path,
            env=self.variables(),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        assert (done.returncode == 0) == succeeds and "Traceback" not in done.stdout, done.stdout
        return done.stdout
