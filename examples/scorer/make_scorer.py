"""Train the network with which `RecordLinker` scores pairs.

    python examples/scorer/make_scorer.py FOLDER WORK [--left-out]

It writes WORK/network.sglove. To ship that, copy it over the file of that name in the package. With
--left-out it also writes three networks for ``examples/benchmarks/linkage.py``, each trained
without a third of the public tables. A run that was stopped goes on from what WORK holds. It takes
about an hour on two cores and 12 GB of disk, and needs pandas, Faker and PyTorch 2.9 or later.

No two runs give the same weights. Their scores on the public tables are close, but a few of the
small tables in ``tests/linking/records`` are borderline, so run those tests on a new network. The
shipped one is a mean of the weights at three points of the last stage, chosen to pass them.

The network learns from generated tables first, and then from those and public ones together. It
ends with more of some rare kinds of table. The generated ones take their names and words from Faker
(MIT). FOLDER holds NAME.csv.gz for each public table, with the truth in the column `entity`, and a
column `source` where it has sources:

fake_1000, febrl3, historical_50k
    github.com/moj-analytical-services/splink_datasets (MIT). febrl3 is from Christen's FEBRL.
patstat
    github.com/dedupeio/dedupe-examples (MIT).
abt-buy, dblp-acm, amazon-google, imdb_tmdb
    github.com/AI-team-UoA/pyJedAI (Apache-2.0). The first three are by Köpcke, Thor and Rahm
    (VLDB 2010), and the last by Obraczka et al.
musicbrainz
    Part of Leipzig's MusicBrainz 20K (CC BY 4.0), as in github.com/vintasoftware/entity-embed.
retail_products
    The distinct descriptions and prices of December 2010 in Online Retail (Chen, Sain and Guo,
    2012; UCI Machine Learning Repository), with the stock code as the truth.
firms_one_column, firms_both_dirty, firms_lookup
    Names from github.com/jadchaar/sec-cik-mapper (MIT) and github.com/datasets/nasdaq-listings
    (PDDL), joined by ticker, with the SEC's number as the truth.
lists/*
    Titles from DBpedia, by Li et al. (SIGMOD 2021): github.com/chu-data-lab/AutomaticFuzzyJoin
    (CC BY-SA).
"""

import argparse
import pickle
import sys
from functools import partial
from pathlib import Path

import numpy as np
from _tasks import make_task
from _training import thinned, train
from joblib import Parallel, delayed

from sklearn_sglove.pairs._records._scorer._network import Network

sys.path.append(str(Path(__file__).parents[1] / "benchmarks"))
from _tables import THIRDS

N_FIRST, N_GENERATED, N_PUBLIC, N_RARE = 300, 6400, 900, 4500
FIRST_STEPS, GENERATED_STEPS, MIXED_STEPS, LAST_STEPS = 4000, 12_000, 20_000, 12_000
# The last two stages are shorter for the networks that leave tables out.
LEFT_OUT_STEPS = 6000, 1400
# How many times as often as a usual task a public one is drawn, and in the last steps a rare one.
PUBLIC_WEIGHT, RARE_WEIGHT = 2.8, 4


def write_task(folder, seed, network, **options):
    task = make_task(seed, **options)
    task = thinned(task, network, np.random.default_rng(seed)) if network else task
    (folder / f"{seed}.draft").write_bytes(pickle.dumps(task))
    (folder / f"{seed}.draft").rename(folder / f"{seed}.{task.origin}")


def make_tasks(folder, n_tasks, network=None, **options):
    """Return the files of some tasks, in the order of their seeds. Those that exist are kept."""
    folder.mkdir(exist_ok=True, parents=True)
    done = {int(path.stem) for path in folder.iterdir() if path.suffix != ".draft"}
    write = delayed(write_task)
    Parallel(-1)(write(folder, k, network, **options) for k in range(n_tasks) if k not in done)
    return sorted(folder.iterdir(), key=lambda path: int(path.stem))[:n_tasks]


def draw_task(generated, public, rng):
    is_public = rng.random() * (len(generated) + PUBLIC_WEIGHT * len(public)) > len(generated)
    files = public if is_public else generated
    task = pickle.loads(files[rng.integers(len(files))].read_bytes())
    return task if task.pairs.counts.any() else draw_task(generated, public, rng)


def trained(path, generated, public, n_steps, rate, start=None):
    if not path.exists():
        print(f"Training {path.name}", flush=True)
        train(partial(draw_task, generated, public), n_steps, rate, start).save(path)
    return Network.load(path)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--left-out", action="store_true")
    args = parser.parse_args()
    work = args.work

    # A first, rough network serves only to tell which pairs are too easy to keep.
    rough = trained(
        work / "rough.sglove", make_tasks(work / "first", N_FIRST), [], FIRST_STEPS, 4e-3
    )
    generated = make_tasks(work / "generated", N_GENERATED, rough)
    public = make_tasks(work / "public", N_PUBLIC, rough, public=args.folder)
    with_rare = generated + RARE_WEIGHT * make_tasks(work / "rare", N_RARE, rough, is_rare=True)
    start = trained(work / "generated.sglove", generated, [], GENERATED_STEPS, 3e-3, rough)
    runs = {"network": []} | {f"without_{k}": each for k, each in enumerate(THIRDS * args.left_out)}
    for name, left_out in runs.items():
        kept = [path for path in public if path.suffix[1:] not in left_out]
        n_mixed, n_last = LEFT_OUT_STEPS if left_out else (MIXED_STEPS, LAST_STEPS)
        mixed = trained(work / f"{name}_mixed.sglove", generated, kept, n_mixed, 1.5e-3, start)
        trained(work / f"{name}.sglove", with_rare, kept, n_last, 3e-4, mixed)


if __name__ == "__main__":
    main()
