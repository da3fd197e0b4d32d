"""Every benchmark that needs no GPU or full data set, or those named: python -m tests.benchmarks [NAME...]"""

import subprocess
import sys

ALL = [
    "training",
    "inference",
    "interfaces",
    "memory",
    "layers",
    "window",
    "editor",
    "tools",
    "weights",
    "limits",
    "runs",
    "features",
    "cluster",
]

failed = []
for name in sys.argv[1:] or ALL:
    print(f"\n== {name}", flush=True)
    if subprocess.run([sys.executable, "-m", f"{__package__}.{name}"]).returncode:  # each starts from nothing
        failed.append(name)
sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)
