"""A process that runs templates, and that the operating system ends if one costs too much.

It reads `[source, variables, seconds]` and writes `[result, fault, seconds]`, as lines of JSON.
"""

import json
import resource
import signal
import sys
import time

from hearthbeat_hub.discovery import jinja

MOST_MEMORY = 48 * 1024 * 1024


def main() -> None:
    jinja.run("", {})  # Loads the engine, which no template should pay for.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_DATA, (MOST_MEMORY, MOST_MEMORY))
    for line in sys.stdin.buffer:
        began = time.process_time()
        source, variables, seconds = json.loads(line)
        result = fault = None
        signal.setitimer(signal.ITIMER_PROF, seconds)
        try:
            result = jinja.run(source, variables)
        except jinja.TemplateFault as error:
            fault = str(error)
        signal.setitimer(signal.ITIMER_PROF, 0)
        sys.stdout.write(json.dumps([result, fault, time.process_time() - began]) + "\n")
        sys.stdout.flush()


if __name__ == "__main__":
    main()
