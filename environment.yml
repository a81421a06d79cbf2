# From the repository's root: micromamba create -f environment.yml
name: datainit
channels:
  - conda-forge
dependencies:
  - python=3.15
  - pip
  - pip:
      # pyproject.toml lists the libraries. conda-forge's captum is too old for them.
      - --editable .
