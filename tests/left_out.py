"""The loaders for which this Python has no wheel. Run as a script, it prints the demo's flags."""

import sys

from vidcheck.child.inventory import is_installed

_MODULES = {"dali": "nvidia.dali", "decord": "decord", "opencv": "cv2"}
LEFT_OUT = [name for name, module in _MODULES.items() if not is_installed(module)]
NOTICE = f"Left out, for want of a wheel for this Python: {', '.join(LEFT_OUT)}."

if __name__ == "__main__":
    if LEFT_OUT:
        print(NOTICE, file=sys.stderr)
    print(
        *(
            f"--loader {name}"
            for name in [*dict.fromkeys("pyav" if n in LEFT_OUT else n for n in ("dali", "decord"))]
        )
    )
