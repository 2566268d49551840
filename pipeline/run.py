"""`python -m pipeline.run`: the growhead command, from this checkout."""

import sys
from importlib import import_module, util
from pathlib import Path

if __name__ == "__main__":
    spec = util.spec_from_file_location("growhead", Path(__file__).resolve().parents[1] / "__init__.py")
    assert spec and spec.loader
    sys.modules["growhead"] = util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules["growhead"])
    sys.exit(import_module("growhead.pipeline.cli.main").main())
