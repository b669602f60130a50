"""The time to import the package, and to make a first small fit with and without compilation.

python examples/benchmarks/startup.py
"""

import os
import subprocess
import sys
import tempfile
from statistics import median

from _harness import Report

PEERS = "import numba, sklearn.base"
PACKAGE = "from sklearn_sglove import *"
FIT = """
texts = ["the cat sat on the mat", "the dog sat on the log", "a cat and a dog"] * 2
SimplerGloVe().fit_transform(CooccurrenceVectorizer().fit_transform(texts))
"""


def seconds(setup, code, cache):
    program = (
        f"{setup}\nimport time\nt = time.perf_counter()\n{code}\nprint(time.perf_counter() - t)"
    )
    environment = {**os.environ, "NUMBA_CACHE_DIR": cache}
    return float(subprocess.check_output([sys.executable, "-c", program], env=environment))


def main():
    report = Report("in a new process", "seconds")
    with tempfile.TemporaryDirectory() as cache:
        report.row("first fit, with compilation", seconds(PACKAGE, FIT, cache))
        for name, setup, code in [
            ("first fit, once cached", PACKAGE, FIT),
            ("import scikit-learn and numba", "", PEERS),
            ("import sklearn_sglove after them", PEERS, PACKAGE),
        ]:
            report.row(name, median(seconds(setup, code, cache) for _ in range(3)))


if __name__ == "__main__":
    main()
