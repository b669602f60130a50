import pytest
from sklearn.utils.estimator_checks import estimator_checks_generator, parametrize_with_checks

from sklearn_sglove import CooccurrenceVectorizer, SimplerGloVe

SMALL = {"n_components": 3, "max_iter": 3}
ESTIMATORS = [
    CooccurrenceVectorizer(),
    SimplerGloVe(**SMALL),
    SimplerGloVe(**SMALL, solver="adagrad"),
    SimplerGloVe(**SMALL, context="precomputed"),
    SimplerGloVe(**SMALL, context="precomputed", solver="adagrad"),
]


# The checks pass plain matrices, on which the default context warns by design.
@pytest.mark.filterwarnings("ignore:X has no window counts")
@parametrize_with_checks(ESTIMATORS)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_no_tag_switches_the_checks_off(estimator):
    assert len(list(estimator_checks_generator(estimator))) >= 40
