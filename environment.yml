# conda env create -f environment.yml && conda activate sparseadd && make VENV= book test
name: sparseadd
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11
  - make
  - pip
  - arviz
  - h5netcdf
  - h5py
  - joblib
  - jupyter-book>=1.0.4,<2
  - jupyterlab
  - matplotlib-base
  - numba
  - numpy
  - pandas
  - papermill
  - pyarrow
  - scipy
  - seaborn
  - statsmodels
  - xarray
  - pip:
      # The project itself, and whatever else pyproject.toml asks for.
      - -e .[dev]
