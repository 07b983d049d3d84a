"""Splats with Cycles and EEVEE."""

from .part import Part

PART = Part()
