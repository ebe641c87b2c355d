"""The typist benchmark on the pairs of releases that releases.toml lists.

    python benchmarks/releases.py fetch FOLDER
    python benchmarks/releases.py run FOLDER/ROLE [--sample N] [--json] [options of mezzo eval]

`fetch` needs pip and npm, and writes FOLDER/ROLE/PROJECT/old and new. Packages are unpacked, never
installed or run. `run` shares the sample equally between the projects, and pools their lines.
"""

import argparse
import json
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
import tomllib
import zipfile
from pathlib import Path

from diffusion.evaluation import typist_scores
from mezzo.evaluate import report

# Tests repeat themselves, and nobody typed generated code.
UNWANTED = re.compile(r"(\b|_)tests?(\b|_)|/vendor/(?!tree-sitter)|-(validator|serializer)\.js")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("action", choices=("fetch", "run"))
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sample", type=int, default=200, help="lines in all (default: 200)")
    parser.add_argument("--json", action="store_true", help="print each line's result too")
    arguments, options = parser.parse_known_args()
    if arguments.action == "fetch":
        fetch(arguments.folder)
        return 0
    return run(arguments.folder, arguments.sample, options, arguments.json)


def fetch(folder: Path) -> None:
    manifest = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    for role, projects in manifest.items():
        for project in projects:
            name = (project.get("pypi") or project["npm"]).lstrip("@").replace("/", "-")
            for age in ("old", "new"):
                with tempfile.TemporaryDirectory() as scratch:
                    unpack(project, project[age], Path(scratch))
                    count = copy(Path(scratch), project["files"], folder / role / name / age)
                print(f"{role:7}{name:26}{project[age]:10}{count:4} files")


def unpack(project: dict[str, str], version: str, scratch: Path) -> None:
    if "pypi" in project:
        # pip would run the build script of a source distribution.
        pip = [sys.executable, "-m", "pip", "download", "-qq", "--no-deps", "--only-binary=:all:"]
        subprocess.run([*pip, f"{project['pypi']}=={version}"], cwd=scratch, check=True)
        with zipfile.ZipFile(next(scratch.glob("*.whl"))) as wheel:
            wheel.extractall(scratch)
    else:
        npm = ["npm", "pack", "--silent", "--ignore-scripts", f"{project['npm']}@{version}"]
        subprocess.run(npm, cwd=scratch, check=True, stdout=subprocess.DEVNULL)
        with tarfile.open(next(scratch.glob("*.tgz"))) as package:
            package.extractall(scratch, filter="data")


def copy(scratch: Path, pattern: str, target: Path) -> int:
    found = (file.relative_to(scratch).as_posix() for file in scratch.glob(pattern))
    names = [name for name in found if not UNWANTED.search(name)]
    if not names:
        sys.exit(f"nothing matches {pattern} for {target}")
    shutil.rmtree(target, ignore_errors=True)
    for name in names:
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(scratch / name, target / name)
    return len(names)


def run(role: Path, sample: int, options: list[str], as_json: bool) -> int:
    projects = sorted(each.parent for each in role.glob("*/new"))
    if not projects or sample < 1:
        sys.exit("give a role's folder, such as FOLDER/report, and a sample from 1")
    results = []
    for number, project in enumerate(projects[:sample]):
        share = len(range(number, sample, len(projects)))
        print(f"{project.name}: {share} lines", file=sys.stderr)
        command = [sys.executable, "-m", "mezzo", "eval", project / "new", "--benchmark=typist"]
        command += ["--since", project / "old", f"--sample={share}", "--json", *options]
        if not (output := subprocess.run(command, stdout=subprocess.PIPE).stdout):
            sys.exit(f"{project.name} could not be measured")
        heading = json.loads(output)
        del heading["rows"]
        results += [{"project": project.name, **each} for each in heading.pop("results")]
    return report(heading, typist_scores.rows(results), results, as_json)


if __name__ == "__main__":
    sys.exit(main())
