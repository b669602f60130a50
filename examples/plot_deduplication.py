"""
De-duplicating a stream
=======================

``LeftLinkClusterer`` learns from records whose shops are known. A stream then gives each new record
a label as it arrives. The records are **generated**: shops with typos and missing phone numbers.
For most tables of records, ``RecordLinker`` is the simpler choice; see :ref:`choosing`.
"""

import pickle

import matplotlib.pyplot as plt
import numpy as np

from sklearn_sglove import LeftLinkClusterer, pairs, plot

rng = np.random.default_rng(0)


def generate(n_shops, n_records):
    def name():
        syllables = rng.choice(["al", "bor", "ca", "den", "el", "fir", "go", "lum", "ni", "sta"], 3)
        return f"{''.join(syllables).title()} {rng.choice(['Books', 'Cafe', 'Tools', 'Toys'])}"

    shops = [(name(), int(rng.integers(10**6, 10**7))) for _ in range(n_shops)]
    records, y = [], rng.integers(n_shops, size=n_records)
    for text, phone in (shops[k] for k in y):
        lost = rng.integers(2 * len(text))
        phone = phone if rng.random() < 0.7 else None
        records.append({"name": text[:lost] + text[lost + 1 :], "phone": phone})
    return records, y


features = [pairs.Similarity("name"), pairs.Same("phone")]
model = LeftLinkClusterer(pair_features=features, random_state=0).fit(*generate(150, 400))
records, truth = generate(6, 16)
print(f"CoNLL F1 on new shops: {model.score(records, truth):.2f}")

# %%
# Ids are final, and a pickled stream goes on where it stopped.
stream = model.stream()
print(stream.add(records[:10]))
stream = pickle.loads(pickle.dumps(stream))
print(stream.add(records[10:]))

# %%
_, (left, right) = plt.subplots(1, 2, figsize=(10, 4.5), layout="constrained")
texts = [f"{record['name']}, {record['phone'] or 'no phone'}" for record in records]
plot.LinkDisplay.from_estimator(model, records, texts=texts, ax=left)
plot.FeatureWeightsDisplay.from_estimator(model, ax=right)
plt.show()
