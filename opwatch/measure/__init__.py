"""Measuring: process pairs, alternation and the sampling budget."""
