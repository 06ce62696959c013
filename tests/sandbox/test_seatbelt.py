"""The text of the profile for macOS."""

import re

from roba.sandbox.layout import Access, Layout
from roba.sandbox.seatbelt import profile


def test_the_profile_narrows_by_depth_and_takes_every_path_as_a_parameter(tmp_path):
    project, home = tmp_path / 'a "b") (allow', tmp_path / "home"
    layout = Layout(project, home, is_sandbox=False)
    layout.places = {project: Access.WRITE, project / ".git/hooks": Access.READ}
    layout.places[home / ".ssh"] = Access.DENIED
    layout.reserved.add(project / "roba.toml")
    text, parameters = profile(layout)
    assert str(tmp_path) not in text
    assert text.index("(allow default)") < text.index("(deny file-write*)") < text.index("P0")
    found = re.findall(r'\((\w+ [\w* -]+) \(literal \(param "(\w+)"\)\)( \(subpath)?', text)
    assert [(rule, parameters[name], bool(below)) for rule, name, below in found] == [
        ("allow file-read-data file-write*", project, True),
        ("deny file-write*", project / ".git/hooks", True),
        ("deny file-write*", project / "roba.toml", True),
        ("deny file-read-data file-write*", home / ".ssh", True),
        ("deny file-write-unlink", project, False),
        ("deny file-write-unlink", project / ".git", False),
    ]
