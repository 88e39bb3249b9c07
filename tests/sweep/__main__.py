"""`python -m tests.sweep MODEL...` shows the messages and the outcome of those models' trials."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.sweep.converters import converters
from tests.sweep.trial import Trial

with TemporaryDirectory() as folder, converters(Path(folder)) as ask:

    def shown(**order):
        answer = ask(**order)
        sent = [(order["topic"][-3:], order["message"])] if "topic" in order else []
        for topic, payload in (*sent, *answer["published"]):
            print(f"{order.get('ms', 0):>7} ms", topic, payload)
        return answer

    models = ask(list=True)["models"]
    for model in sys.argv[1:]:
        for strict in (False, True):
            print(f"{model}, {'strict' if strict else 'default'} settings")
            print(Trial(shown, models.index(model), strict).carry_out())
