"""Runs the chapters and builds the book. Start it in the clone, as `python -m booktools`."""

from pathlib import Path

ROOT = Path(__file__).parent.parent
BOOK = ROOT / "book"
BUILD = ROOT / "_build"
