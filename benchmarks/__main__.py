"""`make bench`: run the benchmarks one after another. Leave the machine otherwise idle."""

import argparse
import subprocess
import sys

BENCHMARKS = (
    "quality",
    "generated_goals",
    "training_promises",
    "regression",
    "probabilities",
    "training_speed",
    "linear_speed",
    "serving",
    "frontier_workers",
    "job_scaling",
    "fairness_speed",
    "causes",
    "causes_speed",
    "monitor_simulation",
    "log_streaming",
    "reading",
)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(BENCHMARKS)}; all by default")
    parser.add_argument("--quick", action="store_true", help="small sizes, to see that they work")
    arguments = parser.parse_args()
    failed = []
    for name in arguments.names or BENCHMARKS:
        print(f"\n## {name}\n", flush=True)
        command = [sys.executable, "-m", f"benchmarks.{name}", *["--quick"] * arguments.quick]
        if subprocess.run(command).returncode:
            failed.append(name)
    if failed:
        print(f"\nThese did not finish: {', '.join(failed)}", file=sys.stderr)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
