"""What the schema tells an editor is about fields that exist."""

import re

from hearthbeat_model.routine import Routine


def test_a_kinds_form_names_only_its_own_fields():
    definitions = Routine.model_json_schema()["$defs"]
    kinds = {name: kind for name, kind in definitions.items() if "x-form" in kind}
    assert {"IfStep", "StateTrigger", "NotCondition"} <= kinds.keys()
    for name, kind in kinds.items():
        form, fields = kind["x-form"], kind["properties"]
        named = {*re.findall(r"{(\w+)}", form.get("reads", ""))}
        named.update(form.get("either", ()), form.get("starts", ()))
        named.update(*(field.get("x-form", {}).get("applies", ()) for field in fields.values()))
        assert named <= fields.keys(), name
