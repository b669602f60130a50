from sklearn_sglove import __version__

project = "sklearn_sglove"
copyright = "2026, the sklearn_sglove developers"
release = __version__

extensions = [
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "numpydoc",
    "sphinx_gallery.gen_gallery",
]
exclude_patterns = ["_build"]
default_role = "py:obj"

autodoc_default_options = {"members": True, "member-order": "bysource"}
autodoc_typehints = "none"
numpydoc_show_class_members = False
toc_object_entries_show_parents = "hide"

sphinx_gallery_conf = {
    "examples_dirs": "../examples",
    "gallery_dirs": "auto_examples",
    "ignore_pattern": r"(quickstart|make_model|score_model)\.py",
    "download_all_examples": False,
    "within_subsection_order": "FileNameSortKey",
    "write_computation_times": False,
}

html_theme = "pydata_sphinx_theme"
html_title = project
html_show_sourcelink = False
html_sidebars = {"index": []}


def skip_generated_methods(app, what, name, member, skip, options):
    """scikit-learn adds set_fit_request and its like, and documents them in its own manual."""
    return True if name.endswith("_request") else None


def setup(app):
    app.connect("autodoc-skip-member", skip_generated_methods)


html_static_path = ["_static"]
html_css_files = ["width.css"]
