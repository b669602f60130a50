"""splink 5 on DuckDB, with the rules and comparisons that its documentation gives each table.

The settings are those in docs/demos of github.com/moj-analytical-services/splink (MIT).
"""

import logging
from dataclasses import dataclass

import numpy as np
import splink.comparison_library as cl
from splink import DuckDBAPI, Linker, SettingsCreator, block_on

THRESHOLDS = (0.5, 0.95)


@dataclass
class Recipe:
    """A table's settings. A rule is a tuple of expressions that must all agree, or SQL."""

    comparisons: list
    blocking: list
    certain: list  # rules that only matches pass, from which the prior is estimated
    recall: float  # the share of the matches that those rules are taken to find
    random_pairs: float
    em_blocking: list  # one run of EM for each rule
    em_without_frequencies: bool


def _exact(column):
    return cl.ExactMatch(column).configure(term_frequency_adjustments=True)


def _rules(rules):
    return [rule if isinstance(rule, str) else block_on(*rule) for rule in rules]


RECIPES = {
    # examples/duckdb/accuracy_analysis_from_labels_column
    "fake_1000": Recipe(
        comparisons=[
            cl.ForenameSurnameComparison("first_name", "surname"),
            cl.DateOfBirthComparison("dob", input_is_string=True),
            _exact("city"),
            cl.EmailComparison("email"),
        ],
        blocking=[("first_name",), ("surname",), ("dob",), ("email",)],
        certain=[
            "l.first_name = r.first_name and levenshtein(l.dob, r.dob) <= 1",
            "l.surname = r.surname and levenshtein(l.dob, r.dob) <= 1",
            "l.first_name = r.first_name and levenshtein(l.surname, r.surname) <= 2",
            ("email",),
        ],
        recall=0.7,
        random_pairs=1e6,
        em_blocking=[("dob",), ("email",), ("first_name", "surname")],
        em_without_frequencies=True,
    ),
    # examples/duckdb/febrl3
    "febrl3": Recipe(
        comparisons=[
            cl.NameComparison("given_name"),
            cl.NameComparison("surname"),
            cl.DateOfBirthComparison(
                "date_of_birth", input_is_string=True, datetime_format="%Y%m%d"
            ),
            cl.DamerauLevenshteinAtThresholds("soc_sec_id", [2]),
            _exact("street_number"),
            _exact("postcode"),
        ],
        blocking=[
            ("soc_sec_id",),
            ("given_name",),
            ("surname",),
            ("date_of_birth",),
            ("postcode",),
        ],
        certain=[
            ("soc_sec_id",),
            ("given_name", "surname", "date_of_birth"),
            "l.given_name = r.surname and l.surname = r.given_name"
            " and l.date_of_birth = r.date_of_birth",
        ],
        recall=0.9,
        random_pairs=1e6,
        em_blocking=[("date_of_birth",), ("postcode",)],
        em_without_frequencies=False,
    ),
    # examples/duckdb/deduplicate_50k_synthetic
    "historical_50k": Recipe(
        comparisons=[
            cl.ForenameSurnameComparison(
                "first_name", "surname", forename_surname_concat_col_name="full_name"
            ),
            cl.DateOfBirthComparison("dob", input_is_string=True),
            cl.PostcodeComparison("postcode_fake"),
            _exact("birth_place"),
            _exact("occupation"),
        ],
        blocking=[
            ("substr(first_name, 1, 3)", "substr(surname, 1, 4)"),
            ("surname", "dob"),
            ("first_name", "dob"),
            ("postcode_fake", "first_name"),
            ("postcode_fake", "surname"),
            ("dob", "birth_place"),
            ("substr(postcode_fake, 1, 3)", "dob"),
            ("substr(postcode_fake, 1, 3)", "first_name"),
            ("substr(postcode_fake, 1, 3)", "surname"),
            ("substr(first_name, 1, 2)", "substr(surname, 1, 2)", "substr(dob, 1, 4)"),
        ],
        certain=[
            ("first_name", "surname", "dob"),
            ("substr(first_name, 1, 2)", "surname", "substr(postcode_fake, 1, 2)"),
            ("dob", "postcode_fake"),
        ],
        recall=0.6,
        random_pairs=1e7,
        em_blocking=[("first_name", "surname"), ("dob",)],
        em_without_frequencies=True,
    ),
}


def _linker(X, settings):
    X = X.assign(unique_id=np.arange(len(X)))
    if "first_name" in X:
        X["full_name"] = X["first_name"] + " " + X["surname"]
    return Linker(DuckDBAPI().register(X), settings, log_level=logging.ERROR)


def fit(name, X):
    """Return a linker of X, with its m probabilities from EM."""
    recipe = RECIPES[name]
    settings = SettingsCreator(
        link_type="dedupe_only",
        comparisons=recipe.comparisons,
        blocking_rules_to_generate_predictions=_rules(recipe.blocking),
    )
    linker = _linker(X, settings)
    training = linker.training
    training.estimate_probability_two_random_records_match(_rules(recipe.certain), recipe.recall)
    training.estimate_u_using_random_sampling(recipe.random_pairs, seed=1)
    for rule in _rules(recipe.em_blocking):
        training.estimate_parameters_using_expectation_maximisation(
            rule, estimate_without_term_frequencies=recipe.em_without_frequencies
        )
    return linker


def predict(linker):
    """Return the links that pass the lowest threshold."""
    return linker.inference.predict(threshold_match_probability=min(THRESHOLDS))


def cluster(linker, links, threshold):
    """Return the cluster of each row."""
    clusters = linker.clustering.cluster_pairwise_predictions_at_threshold(links, threshold)
    ids = clusters.as_duckdbpyrelation().order("unique_id").select("cluster_id")
    return ids.fetchnumpy()["cluster_id"]
