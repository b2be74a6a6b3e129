"""Install the peers into a scratch environment, and run bench.py in it."""

import os
import subprocess
import sys
import venv
from pathlib import Path

HERE = Path(__file__).resolve().parent


def main() -> int:
    """Reuse the environment for as long as the requirements stay the same."""
    scratch = Path(os.environ.get("BATON_BENCH_DIR", HERE.parents[1] / ".build" / "routing"))
    home, wanted = scratch / "env", HERE / "requirements.txt"
    python = home / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    installed = home / "requirements.txt"
    if not installed.exists() or installed.read_bytes() != wanted.read_bytes():
        print(f"installing the peers into {home}", file=sys.stderr)
        venv.create(home, with_pip=True)
        subprocess.run([python, "-m", "pip", "install", "-q", "-r", wanted], check=True)
        installed.write_bytes(wanted.read_bytes())
    environment = os.environ | {
        "BATON_BENCH_DIR": str(scratch),
        "HF_HUB_DISABLE_TELEMETRY": "1",
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
        "OTEL_SDK_DISABLED": "true",
        "TOKENIZERS_PARALLELISM": "false",
        "OMP_NUM_THREADS": "1",
        "OPENBLAS_NUM_THREADS": "1",
    }
    return subprocess.run([python, HERE / "bench.py", *sys.argv[1:]], env=environment).returncode


if __name__ == "__main__":
    sys.exit(main())
