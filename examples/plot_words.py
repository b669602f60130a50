"""
Neighbours, analogies and keywords
==================================

Word vectors from the docstrings of scikit-learn's estimators and functions.
"""

import matplotlib.pyplot as plt
from sklearn.manifold import TSNE
from sklearn.utils.discovery import all_estimators, all_functions

from sklearn_sglove import CooccurrenceVectorizer, SimplerGloVe, plot

texts = [value.__doc__ or "" for _, value in all_estimators() + all_functions()]
X = CooccurrenceVectorizer(min_count=5).fit_transform(texts)
words = SimplerGloVe(random_state=0).fit(X).word_vectors_


def show(question, answers):
    print(f"{question}: {', '.join(word for word, _ in answers)}")


show("related to tree", words.most_similar("tree", 5))
show("interchangeable with lbfgs", words.most_similar("lbfgs", 5, n_context=1000))
show("x_train : y_train = x_test : ?", words.analogy("x_train", "y_train", "x_test", 3))
show("keywords", words.keywords("The depth of a tree is the length of the path to a leaf.", 4))

# %%
# A map of some words and their neighbours.
seeds = ["tree", "kernel", "clusters", "weights", "solver", "missing"]
chosen = dict.fromkeys(word for seed in seeds for word, _ in words.most_similar(words[seed], 5))
_, ax = plt.subplots(figsize=(9, 6), layout="constrained")
projection = TSNE(perplexity=12, random_state=0)
plot.WordMapDisplay.from_estimator(words, chosen, projection=projection, ax=ax)
plt.show()
