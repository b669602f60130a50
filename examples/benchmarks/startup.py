"""The time to start: with an empty cache, and after `precompile` with one that is read-only.

python examples/benchmarks/startup.py
"""

import importlib.util
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from _harness import Report, stopwatch

ROOT = Path(__file__).parents[2]
# Root ignores the modes of files, unless it gives up that right.
BOUND = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"] * (not os.getuid())
TIMED = """
from numba.core import event
import time
{imports}
with event.install_recorder("numba:compile") as compiled:
    started = time.perf_counter()
{rest}
print(time.perf_counter() - started, len(compiled.buffer) // 2)
"""


def run(cache, *arguments):
    """Return the seconds that a new Python process takes, and its last line."""
    with stopwatch() as watch:
        output = subprocess.check_output(
            [*BOUND, sys.executable, *arguments], env=os.environ | {"NUMBA_CACHE_DIR": cache}
        )
    return watch.seconds, output.decode().strip().rpartition("\n")[2]


def readme_examples():
    """Yield the heading of each example, and a program that times what follows its imports."""
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    for heading, code in re.findall(r"\n## ([^\n]*)[^#]*?```python\n(.*?)```", readme, re.DOTALL):
        # Loading spaCy's own pipeline counts as an import.
        *imports, rest = re.split(r"(?m)^((?:from|import|nlp = spacy.load).*\n)", code)
        if "spacy" in code:
            if not importlib.util.find_spec("en_core_web_sm"):
                continue
            imports.append("from sklearn_sglove import io, load_coreference_model")
        yield heading, TIMED.format(imports="".join(imports), rest=re.sub("(?m)^", "    ", rest))


def main():
    report, quickstart = Report("", "seconds", "compiled"), ROOT / "examples" / "quickstart.py"
    with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as cache:
        for name, folder, *arguments in [
            ("quickstart, empty cache", first, quickstart),
            ("quickstart, full cache", first, quickstart),
            ("sglove --help", first, "-m", "sklearn_sglove", "--help"),
            ("sglove precompile", cache, "-m", "sklearn_sglove", "precompile"),
        ]:
            report.row(name, run(folder, *arguments)[0])
        subprocess.run(["chmod", "-R", "a-w", cache], check=True)
        for heading, program in readme_examples():
            seconds, n_compiled = run(cache, "-c", program)[1].split()
            report.row(f"README: {heading}", float(seconds), n_compiled)


if __name__ == "__main__":
    main()
