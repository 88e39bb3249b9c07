"""Runs templates in a child that the operating system ends if one costs too much.

The parent has everything loaded, so the next child is ready in about a millisecond.
"""

import gc
import json
import os
import resource
import signal
import sys
import time
from typing import Any, NoReturn

from hearthbeat_hub.discovery import jinja
from hearthbeat_hub.template_worker import Dialect, TemplateAnswer
from hearthbeat_model import template_engine
from hearthbeat_model.template_engine import Escape, TemplateFault, Unknown

MOST_MEMORY = 48 * 1024 * 1024
# How a child ends when it is out of time, of memory, or of stack.
_OVER_A_LIMIT = (-signal.SIGPROF, -signal.SIGABRT, -signal.SIGSEGV)


def main() -> None:
    # Loads both engines, which no template should pay for.
    jinja.run("", {})
    template_engine.render("{{ 1 }}", {})
    gc.freeze()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_DATA, (MOST_MEMORY, MOST_MEMORY))
    while True:
        if not (child := os.fork()):
            _serve()
        if os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) not in _OVER_A_LIMIT:
            return
        _say(None)


def _serve() -> NoReturn:
    for line in sys.stdin.buffer:
        began = time.process_time()
        dialect, source, variables, seconds, escape = json.loads(line)
        signal.setitimer(signal.ITIMER_PROF, seconds)
        answer = _answer(Dialect(dialect), source, variables, escape)
        signal.setitimer(signal.ITIMER_PROF, 0)
        _say(answer._replace(seconds=time.process_time() - began))
    os._exit(0)


def _answer(
    dialect: Dialect, source: str, variables: dict[str, Any], escape: str
) -> TemplateAnswer:
    try:
        if dialect is Dialect.DISCOVERY:
            return TemplateAnswer(jinja.run(source, variables))
        return TemplateAnswer(template_engine.render(source, variables, Escape[escape]))
    except TemplateFault as fault:
        return TemplateAnswer(fault=str(fault), runaway=fault.runaway)
    except Unknown as unknown:
        return TemplateAnswer(unknown=unknown.path)
    except MemoryError:
        os.abort()


def _say(answer: TemplateAnswer | None) -> None:
    sys.stdout.write(json.dumps(answer) + "\n")
    sys.stdout.flush()


if __name__ == "__main__":
    main()
