"""Scores for clusterings, for word vectors and for recommendations.

Every clustering score takes ``(labels_true, labels_pred, *, groups=None)`` and reads them alike:

- Ids are any hashable values. A *group* is a set of rows that was clustered on its own, so the same
  id in two groups means two different clusters. Counts are pooled over the groups, so a large group
  weighs more than a small one.
- A row whose true label is None, NaN or -1 is left out.
- A predicted -1 is a cluster of its own.

A ``*_score`` function returns one float from 0 to 1, where higher is better. A
``*_precision_recall_fscore`` function returns a `PrecisionRecallFScore`. `make_scorer` turns either
into the `scoring` of a search or a cross-validation.

Where a system finds its own mentions, the two sides have different rows: see `coreference_scores`.

Memory is linear in the number of rows. CEAF, CoNLL F1 and one-to-one find an exact alignment of
the clusters, which is quick unless one group holds tens of thousands of clusters and the
prediction scatters each over many others, as random labels do. Its time is then about quadratic.
"""

from sklearn_sglove._storage import fix_pickled_paths
from sklearn_sglove.metrics._clustering import (
    PrecisionRecallFScore,
    b_cubed_precision_recall_fscore,
    blanc_precision_recall_fscore,
    ceaf_e_precision_recall_fscore,
    ceaf_m_precision_recall_fscore,
    conll_f1_score,
    exact_match_precision_recall_fscore,
    lea_precision_recall_fscore,
    muc_precision_recall_fscore,
    one_to_one_score,
    pairwise_precision_recall_fscore,
    variation_of_information_score,
)
from sklearn_sglove.metrics._mentions import coreference_scores
from sklearn_sglove.metrics._scorer import make_hit_rate_scorer, make_scorer
from sklearn_sglove.metrics._vectors import (
    WordScore,
    analogy_score,
    hit_rate_score,
    word_similarity_score,
)

__all__ = [
    "PrecisionRecallFScore",
    "WordScore",
    "analogy_score",
    "b_cubed_precision_recall_fscore",
    "blanc_precision_recall_fscore",
    "ceaf_e_precision_recall_fscore",
    "ceaf_m_precision_recall_fscore",
    "conll_f1_score",
    "coreference_scores",
    "exact_match_precision_recall_fscore",
    "hit_rate_score",
    "lea_precision_recall_fscore",
    "make_hit_rate_scorer",
    "make_scorer",
    "muc_precision_recall_fscore",
    "one_to_one_score",
    "pairwise_precision_recall_fscore",
    "variation_of_information_score",
    "word_similarity_score",
]

fix_pickled_paths(__name__)
