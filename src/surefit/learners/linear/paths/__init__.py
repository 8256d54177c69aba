"""Fits along a list of penalties, and choosing one: the interface, and four ways to do it."""
