"""Builds the manual as a site: `make docs`.

The source is the whole repository, so that a relative link works both there and on the site.
"""

from dataclasses import is_dataclass

from foray import __version__

project = "Foray"
release = __version__
root_doc = "docs/index"
include_patterns = ["*.md", "docs/**.md"]
exclude_patterns = [".*", "build"]

extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
myst_heading_anchors = 4

default_role = "code"
toc_object_entries_show_parents = "hide"
python_use_unqualified_type_names = True
python_maximum_signature_line_length = 70
autodoc_member_order = "bysource"
autodoc_inherit_docstrings = False
autodoc_default_options = {"undoc-members": True, "exclude-members": "model_config"}

html_theme = "furo"
html_title = f"Foray {release}"
html_favicon = "../frontend/foray_frontend/static/icon.svg"
html_extra_path = ["site/index.html"]
html_static_path = ["site/manual.css"]
html_css_files = ["manual.css"]
html_copy_source = False
html_show_copyright = False
html_show_sphinx = False


def leave_fields_out_of_signatures(app, kind, name, documented, *_):
    """A record's fields are listed under it, each with its meaning."""
    if kind == "class" and (is_dataclass(documented) or hasattr(documented, "model_fields")):
        return "", None
    return None


def setup(app):
    app.connect("autodoc-process-signature", leave_fields_out_of_signatures)
