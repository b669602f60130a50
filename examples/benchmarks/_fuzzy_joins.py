"""Look names up in a clean list, with `RecordLinker.matches` and with its peers.

Each function returns the position of each name's best match in the list, or -1.
"""

import numpy as np

from sklearn_sglove import RecordLinker


def by_matches(clean, messy):
    found = RecordLinker().fit(clean).matches(messy, topn=1)
    return found.set_index("left")["right"].reindex(range(len(messy)), fill_value=-1).to_numpy()


def by_skrub(clean, messy):
    from skrub import fuzzy_join

    listed = clean.to_frame("name").assign(position=np.arange(len(clean)))
    return fuzzy_join(messy.to_frame("name"), listed, on="name", suffix="_")["position_"].to_numpy()


def by_rapidfuzz(clean, messy):
    from rapidfuzz import process, utils

    names = list(map(utils.default_process, clean))
    return np.array([process.extractOne(utils.default_process(name), names)[2] for name in messy])


PEERS = {"skrub": by_skrub, "rapidfuzz": by_rapidfuzz}
