"""The page of the routine language."""

from reference.markdown import Page, code
from reference.shapes import ROUTINES_FILE, Shapes


def page(shapes: Shapes) -> Page:
    page = Page(
        ROUTINES_FILE,
        "The routine language",
        "Every trigger, condition and step of a routine, with its fields, defaults and limits.",
    )
    routine = shapes.routine["$ref"]
    shapes.write_section(page, routine, 2, is_input=True)
    others = shapes.in_routines - {routine}
    for word, union in shapes.unions.items():
        page.heading(f"{word.title()}s")
        kinds = sorted(union["discriminator"]["mapping"].items())
        first, *rest = (shapes.by_name[name]["properties"] for _, name in kinds)
        shared = {key for key, it in first.items() if all(each.get(key) == it for each in rest)}
        page.add(f"Each {word} names its `kind`{', and may also have:' if shared else '.'}")
        shapes.write_fields(page, kinds[0][1], is_input=True, omit=first.keys() - shared)
        for kind, name in kinds:
            others -= {name}
            shape = shapes.by_name[name]
            page.heading(f"{code(kind)} {word}", 3)
            about = page.described(kind, shape.get("description"))
            if either := shape.get("x-form", {}).get("either"):
                about += f" Give exactly one of {code(*either)}."
            page.add(about)
            shapes.write_fields(page, name, is_input=True, omit={"kind", *shared})
    page.heading("Parts")
    for name in sorted(others):
        shapes.write_section(page, name, 3, is_input=True)
    return page
