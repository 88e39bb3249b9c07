"""The kinds in a routine's schema, and a way to add each in the editor without knowing its form."""

from typing import Annotated, Literal

from pydantic import Field

from hearthbeat_model.document import Document, Word
from hearthbeat_model.routine import Routine, WaitStep
from hearthbeat_model.templates import Computable

# As a hurried user would: add it, then give the first possible answer wherever a save would stop.
# It runs in the page, since a call from outside for each click would take a minute.
ADD = """async ([list, titles]) => {
    const frame = () => new Promise(requestAnimationFrame);
    const press = async (button) => (button.click(), await frame());
    const give = (control, value) => {
        control.value = value;
        for (const name of ["input", "change"]) {
            control.dispatchEvent(new Event(name, { bubbles: true }));
        }
    };
    async function add(holder, title) {
        await press(holder.querySelector(":scope > .adder > button"));
        const offered = [...holder.querySelectorAll(":scope > .adder .kinds button")];
        await press(offered.find((button) => button.textContent === title));
        await finish(holder.querySelector(":scope > .entries > li:last-child > .entry"));
    }
    async function finish(entry) {
        const own = (selector) => [...entry.firstChild.querySelectorAll(selector)];
        if (entry.ariaLabel.endsWith("Name values")) await press(own(".adder button")[0]);
        for (let empty; ([empty] = own(":required").filter((it) => !it.value)), empty; ) {
            give(empty, empty.options ? empty.options[1].value : empty.placeholder || "first");
            if (!empty.value) throw new Error(`${empty.name} took no first answer`);
            await frame();
        }
        const [unset] = own("[name*='.set.']").filter((it) => it.options);
        if (unset && !unset.value) give(unset, unset.options[1].value);
        const [tick] = own("fieldset .chips input");
        if (tick && !own(".chips :checked").length) await press(tick);
        for (const branch of entry.querySelectorAll(":scope > .branch")) {
            const inner = branch.querySelectorAll(":scope > .entries > li > .entry");
            for (const each of inner) await finish(each);
            const ofSteps = branch.lastChild.textContent.startsWith("Add a step");
            if (!inner.length) await add(branch, ofSteps ? "Wait" : "Day or night");
        }
    }
    const cards = [...document.querySelectorAll("section.card")];
    const card = cards.find((each) => each.querySelector("h2")?.textContent === list);
    for (const title of titles) await add(card, title);
}"""


def kinds_of(key):
    """The title of each kind that one of a routine's three lists can hold."""
    schema = Routine.model_json_schema()
    arms = schema["properties"][key]["items"]["oneOf"]
    kinds = (schema["$defs"][arm["$ref"].rpartition("/")[2]] for arm in arms)
    forms = {kind["properties"]["kind"]["const"]: kind.get("x-form", {}) for kind in kinds}
    return {
        name: form.get("title", name.replace("_", " ").capitalize()) for name, form in forms.items()
    }


class Wetness(Word):
    DAMP = "damp"
    SOAKED = "soaked"


class SprinkleStep(Document):
    kind: Literal["sprinkle"]
    litres_per_bed: Computable[int]
    until: Wetness = Wetness.DAMP
    afterwards: "tuple[Annotated[WaitStep | SprinkleStep, Field(discriminator='kind')], ...]" = ()


class GardenRoutine(Routine):
    """Has a kind of step that the console has never heard of, with no word on its form."""

    do: tuple[Annotated[WaitStep | SprinkleStep, Field(discriminator="kind")], ...]
