title: sparseadd
author: the sparseadd developers
copyright: "2027"

# `make book` has already run each chapter with papermill.
execute:
  execute_notebooks: "off"

# booktools adds every .bib file in book/ as `bibtex_bibfiles`.
exclude_patterns: ["_*/**"]

parse:
  myst_enable_extensions: [amsmath, colon_fence, deflist, dollarmath]

sphinx:
  extra_extensions:
    - booktools.extension
    - sphinx.ext.autodoc
    - sphinx.ext.napoleon
    - sphinx_proof
    - sphinx-mathjax-offline
  recursive_update: true
  config:
    autodoc_member_order: bysource
    autodoc_typehints: none
    bibtex_default_style: plain
    bibtex_reference_style: author_year
    # A second search bar would bring a second menu button, and the one on a phone would do nothing.
    html_theme_options:
      navbar_persistent: []
    html_use_index: false
    myst_heading_anchors: 3
    napoleon_use_param: false
    toc_object_entries_show_parents: hide
    nb_output_stderr: error
    nb_render_markdown_format: myst
    nb_code_prompt_show: Show the code
    nb_code_prompt_hide: Hide the code
    nb_merge_streams: true
