"""Matches between models and other programs, and the ratings that follow from them."""
