"""Calls an example's functions for a test: a line of JSON in, and a line out."""

import asyncio
import importlib
import inspect
import json
import sys

replies, sys.stdout = sys.stdout, sys.stderr
example = importlib.import_module(sys.argv[1])

for line in sys.stdin:
    name, *args = json.loads(line)
    try:
        result = getattr(example, name)(*args)
        reply = {"result": asyncio.run(result) if inspect.iscoroutine(result) else result}
    except Exception as error:
        task = getattr(error, "task", "")  # where AG2 1.x keeps the reason
        reply = {"error": f"{type(error).__name__}: {error} {task}"}
    print(json.dumps(reply), file=replies, flush=True)
