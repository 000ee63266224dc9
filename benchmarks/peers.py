"""Virtual environments for the tools that benchmarks compare with, made on first use."""

import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

PEERS = Path(__file__).resolve().parent.parent / ".venv-peers"


def peer_python(name: str, requirements: Sequence[str]) -> Path:
    """The interpreter of an environment that holds `requirements` and nothing of ours."""
    folder = PEERS / name
    python = folder / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")
    # Written last, so that an interrupted install is redone.
    receipt, wanted = folder / "requirements.txt", "\n".join(requirements)
    if not receipt.is_file() or receipt.read_text() != wanted:
        print(f"Installing {name} in {folder}", file=sys.stderr)
        shutil.rmtree(folder, ignore_errors=True)
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        install = [python, "-m", "pip", "install", "--quiet", *requirements]
        subprocess.run(install, check=True, stdout=sys.stderr)
        receipt.write_text(wanted)
    return python
