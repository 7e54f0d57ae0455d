"""The manual's links lead somewhere, and the tests that it names exist."""

import re

from harness import ROOT

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
FOLDERS = {"py": "t/e2e", "c": "t/unit", "t": "t"}


def anchors(page):
    titles = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w\- ]", "", t.lower()).replace(" ", "-") for t in titles}


def test_links_lead_somewhere():
    links = [
        (page, page.parent / path if path else page, anchor)
        for page in PAGES
        for path, anchor in re.findall(r"\]\(([^):#]*)#?([\w-]*)\)", page.read_text())
    ]
    assert links
    assert [
        (page.name, target.name, anchor)
        for page, target, anchor in links
        if not target.exists() or (anchor and anchor not in anchors(target))
    ] == []


def test_pictures_show_no_temporary_folder():
    pictures = {path.name: path.read_text() for path in ROOT.glob("docs/*.svg")}
    assert pictures
    assert [name for name, text in pictures.items() if "/tmp/" in text] == []


def test_the_security_page_names_real_tests():
    text = (ROOT / "docs/security.md").read_text().partition("\n## ")[2]
    named = re.findall(r"`(\w+)\.(py|c|t)(?:::(\w+))?`", text)
    assert named
    for stem, kind, name in named:
        source = (ROOT / FOLDERS[kind] / f"{stem}.{kind}").read_text()
        assert re.search(rf"\b{name}\(", source), (stem, name)


def test_every_setting_is_documented_and_tested():
    header = (ROOT / "lib/config/settings.h").read_text()
    fields = re.findall(
        r"^    (?:int64_t |bool |const char \*|mce_\w+ )(\w+);", header, re.M
    )
    manual = (ROOT / "docs/configuration.md").read_text()
    tests = "".join(path.read_text() for path in ROOT.glob("t/e2e/**/*.py"))

    settings = [
        f"MCE_{field.upper()}" for field in fields if not field.endswith("_is_set")
    ]
    assert len(settings) > 30
    assert [name for name in settings if name not in manual] == []
    assert [name for name in settings if name not in tests] == []
