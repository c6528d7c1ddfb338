"""What runs inside a loader's own interpreter.

That interpreter may have neither vidcheck nor PyAV and may be Python 3.8, so this package uses relative
imports, the standard library and NumPy only.
"""
