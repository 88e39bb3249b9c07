import sys

from reference import OUTPUT
from reference.index import all_pages

pages = all_pages()
for old in OUTPUT.glob("*.md"):
    old.unlink()
for page in pages:
    (OUTPUT / page.file).write_text(page.text, encoding="utf-8")
if undescribed := [entry for page in pages for entry in page.undescribed]:
    sys.exit("\n".join(["Describe these where they are declared:", *undescribed]))
