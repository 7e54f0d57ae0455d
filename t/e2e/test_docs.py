"""The manual's links lead somewhere, and the tests that it names exist."""

import ast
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


def changed_settings(source, defaults):
    """The settings to which this test code gives a value other than the default."""
    given = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.keyword):
            given.append((node.arg, node.value))
        elif isinstance(node, ast.Dict):
            names = [getattr(key, "value", None) for key in node.keys]
            given += zip(names, node.values, strict=True)

    return {
        name
        for name, value in given
        if name in defaults
        and ast.unparse(value).strip("'") not in (defaults[name], "", "None")
    }


def test_naming_a_setting_or_repeating_its_default_is_no_change():
    source = 'start({"A": 1, "B": 2}, C="on", D="off", E=None); assert "F" in error'
    defaults = {"A": "1", "B": "1", "C": "on", "D": "on", "E": "1", "F": "1"}
    assert changed_settings(source, defaults) == {"B", "D"}


def test_every_setting_is_documented_and_changed_by_a_test():
    header = (ROOT / "lib/config/settings.h").read_text()
    fields = re.findall(
        r"^    (?:int64_t |bool |const char \*|mce_\w+ )(\w+);", header, re.M
    )
    settings = {f"MCE_{name.upper()}" for name in fields if "_is_set" not in name}
    assert len(settings) > 30

    manual = (ROOT / "docs/configuration.md").read_text()
    defaults = {
        name: default.strip(" `")
        for names, default in re.findall(r"^\| (`MCE_.*?)\|(.*?)\|", manual, re.M)
        for name in re.findall(r"`(\w+)`", names)
    }
    assert settings - defaults.keys() == set()

    for path in ROOT.glob("t/e2e/test_*.py"):
        settings -= changed_settings(path.read_text(), defaults)
    assert settings == set()
