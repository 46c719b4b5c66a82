# Builds the wheels and the source distribution, and runs the main job from each. It publishes nothing.
name: Wheels

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  wheel:
    strategy:
      fail-fast: false
      matrix:
        system: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, macos-15-intel, windows-2025]
    runs-on: ${{ matrix.system }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: PyO3/maturin-action@v1
        with:
          args: --release --out dist
          manylinux: "2014"
      - name: Run the main job
        shell: bash
        run: |
          python -m pip install dist/*.whl
          optrec fit examples/terrain/train.csv -o terrain.optrec
          optrec report terrain.optrec -o terrain.html --test examples/terrain/test.csv
          python -c "import optrec; print(optrec.load('terrain.optrec').predict_interval([[19500, 7000]]))"
      - uses: actions/upload-artifact@v4
        with:
          name: wheel-${{ matrix.system }}
          path: dist

  source:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: PyO3/maturin-action@v1
        with:
          command: sdist
          args: --out dist
      - name: Run the main job
        run: |
          python -m pip install dist/*.tar.gz
          optrec fit examples/terrain/train.csv -o terrain.optrec
      - uses: actions/upload-artifact@v4
        with:
          name: source
          path: dist
