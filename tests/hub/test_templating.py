"""The hub's renderer, with its real worker."""

import psutil
import pytest

from hearthbeat_hub.template_worker import Worker
from hearthbeat_hub.templating import REST_AFTER_A_RUNAWAY, Templates
from hearthbeat_model.template_engine import Escape, TemplateFault, Unknown
from tests.support.waiting import wait_for

LOOP = "{% for n in items %}{{ n }};{% endfor %}"
SLOW = "{{ text | regex_match('(a+)+$') }}"
HUGE = "{{ text | regex_replace('', text) }}"


def test_a_runaway_fails_alone_and_the_worker_is_there_for_the_next_template():
    worker, now = Worker(), [0.0]
    templates = Templates(worker, lambda: now[0])
    before = set(psutil.Process().children())

    def started():
        return set(psutil.Process().children()) - before

    try:
        templates.prepare(["{{ a * 2 }}"])
        assert templates.render("{{ a * 2 }}", {"a": 2}) == 4 and not started()
        templates.prepare(["{{ a * 2 }}", LOOP])
        [process] = started()
        assert templates.render(LOOP, {"items": ["a b", 1.0]}, Escape.URL) == "a%20b;1;"
        with pytest.raises(Unknown, match="items"):
            templates.render(LOOP, {})
        with pytest.raises(TemplateFault, match="not iterable") as fault:
            templates.render(LOOP, {"items": 1})
        assert not fault.value.runaway

        for source, text in ((SLOW, "a" * 60 + "b"), (HUGE, "a" * 16_000)):
            with pytest.raises(TemplateFault, match="time or memory") as fault:
                templates.render(source, {"text": text})
            assert fault.value.runaway
            assert templates.render(LOOP, {"items": [1]}) == "1;" and started() == {process}
        with pytest.raises(TemplateFault, match="a moment ago"):
            templates.render(SLOW, {"text": "a"})
        now[0] += REST_AFTER_A_RUNAWAY.total_seconds()
        assert templates.render(SLOW, {"text": "a"}) is True

        process.children()[0].kill()
        wait_for(lambda: process.status() == psutil.STATUS_ZOMBIE)
        assert templates.render(LOOP, {"items": [2]}) == "2;"
    finally:
        worker.stop()
    assert not started()
