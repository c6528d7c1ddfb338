"""Adapters, and the server that drives them inside the loader's own interpreter.

That interpreter may have neither vidcheck nor PyAV and may be Python 3.8, so this package uses relative
imports, the standard library and NumPy only.
"""
